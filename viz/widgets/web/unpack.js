// A recording travels as JSON that is deflated, and then written in base 64 (see stepper.py).

export function unpackRecording(packed) {
  const letters = atob(packed);
  const bytes = new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(text).json();
}
