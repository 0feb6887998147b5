// The elements that outputs.py writes: steppers, and panels that were drawn beforehand.

(() => {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const loaded = new Map();
  /** The value that this script leaves on its own element. */
  function load(src) {
    const loading = (resolve, reject) => {
      const script = make("script", { src, onload: () => resolve(script.value), onerror: reject });
      document.head.append(script);
    };
    if (!loaded.has(src)) loaded.set(src, new Promise(loading));
    return loaded.get(src);
  }

  /** An element that does nothing until the reader nears it. */
  class Lazy extends HTMLElement {
    connectedCallback() {
      const wake = (entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        this.observer.disconnect();
        this.start();
      };
      this.observer = new IntersectionObserver(wake, { rootMargin: "800px" });
      this.observer.observe(this);
    }

    disconnectedCallback() {
      this.observer.disconnect();
    }
  }

  class Stepper extends Lazy {
    async start() {
      const [player, state] = await Promise.all([this.dataset.player, this.dataset.state].map(load));
      if (!this.isConnected) return; // its panel has moved on
      player.style ??= document.head.appendChild(make("style", { textContent: player.css }));
      const { recording, ...options } = state;
      this.replaceChildren();
      this.player = player.mount(this, recording, options);
    }

    disconnectedCallback() {
      super.disconnectedCallback();
      this.player?.destroy();
    }
  }

  /** A frame's `settings` hold a pair for each control: its value's place, and its label. */
  class Panel extends Lazy {
    async start() {
      Object.assign(this, await load(this.dataset.frames));
      this.fields = this.controls.map(([name, kind], n) => this.createField(name, kind, n));
      this.querySelector(".controls").replaceChildren(...this.fields.map(({ label }) => label));
      this.showSettings(this.frames[0]);
    }

    createField(name, kind, n) {
      const type = { slider: "range", switch: "checkbox", fixed: "text" }[kind];
      const input = type ? make("input", { type, disabled: kind === "fixed" }) : make("select");
      const field = { kind, input, label: make("label"), reading: make("output") };
      field.label.append(make("span", { textContent: name }), input, field.reading);
      input.oninput = () => {
        const chosen = kind === "switch" ? Number(input.checked) : input.value;
        this.move(n, field.stops[chosen][1]);
      };
      return field;
    }

    /** To the frame with this label on control `n` that leaves most of the others as they are. */
    move(n, label) {
      const kept = ({ settings }) =>
        settings.reduce((sum, [, each], i) => sum + (each === this.settings[i][1]) / 2 ** i, 0);
      const frames = this.frames.filter(({ settings }) => settings[n][1] === label);
      const frame = frames.reduce((best, each) => (kept(each) > kept(best) ? each : best));
      const scrolling = () => [...this.querySelectorAll(".output, .picture > div")];
      const offsets = scrolling().map((each) => each.scrollLeft);
      this.querySelector(".frame").innerHTML = frame.html;
      scrolling().forEach((each, i) => (each.scrollLeft = offsets[i] ?? 0));
      this.showSettings(frame);
    }

    showSettings({ settings }) {
      this.settings = settings;
      this.fields.forEach((field, n) => {
        // What a control offers may depend on those before it.
        const fits = (frame) =>
          !this.grid || settings.slice(0, n).every(([, each], i) => each === frame.settings[i][1]);
        const pairs = this.frames.filter(fits).map((frame) => frame.settings[n]);
        field.stops = [...new Map(pairs)].sort(([a], [b]) => a - b);
        const [place, label] = settings[n];
        const value = field.stops.findIndex(([each]) => each === place);
        const { kind, input, stops, reading } = field;
        if (kind === "choice") input.replaceChildren(...stops.map(([, s], i) => new Option(s, i)));
        if (kind === "slider") input.max = stops.length - 1;
        if (kind === "slider") input.ariaValueText = reading.textContent = label;
        if (kind === "switch") input.checked = place;
        else input.value = kind === "fixed" ? label : value;
      });
    }
  }

  customElements.define("mg-stepper", Stepper);
  customElements.define("mg-panel", Panel);
})();
