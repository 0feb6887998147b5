// A recording travels as JSON that is deflated, and then written in base 64 (see export.py).

/** It uses no Blob and no Response, which would each wait for a later turn of the page. */
export async function unpackRecording(packed) {
  const letters = atob(packed);
  const { writable, readable } = new DecompressionStream("deflate");
  const [writer, reader] = [writable.getWriter(), readable.getReader()];
  writer.write(new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i)));
  writer.close();
  let text = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    text += new TextDecoder().decode(part.value); // the JSON is ASCII, so no letter is split
  }
  return JSON.parse(text);
}
