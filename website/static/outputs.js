// The elements that outputs.py writes: steppers and panels. live/parts.js makes them too, and
// gives them their `state` or `data` in place of a file.

(() => {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const loaded = new Map();
  /** The value that this script leaves on its own element. */
  function load(src) {
    const loading = (resolve, reject) => {
      const onerror = () => (loaded.delete(src), reject()); // so that it can be tried again
      const script = make("script", { src, onload: () => resolve(script.value), onerror });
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
        this.start().catch((error) => {
          const retry = make("button", { textContent: "This did not load. Try again." });
          retry.onclick = () => (retry.remove(), this.connectedCallback());
          this.prepend(retry);
          if (error) throw error;
        });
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
      const loading = [load(this.dataset.player), this.state ?? load(this.dataset.state)];
      const [player, state] = await Promise.all(loading);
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

  const labels = (settings) => JSON.stringify(settings.map(([, label]) => label));

  /**
   * A frame has a setting for each control (see controls.py), the `stops` that each offers there,
   * and what is shown. In a cell that can run, Python draws any frame that was not recorded.
   */
  class Panel extends Lazy {
    async start() {
      if (this.fields) return;
      const data = this.data ?? (await load(this.dataset.frames));
      [this.frames, this.cell] = [data.frames ?? [], this.closest("mg-cell")];
      await new Promise((ready) =>
        document.readyState === "complete" ? ready() : addEventListener("load", ready),
      );
      this.isLive = Boolean(this.cell?.isLive);
      if (this.isLive) this.querySelector(".notice")?.remove();
      this.named = (data.named ?? []).map(({ name, settings }) => {
        const button = make("button", { textContent: name, onclick: () => this.goTo(settings) });
        return { button, settings };
      });
      const buttons = this.named.map(({ button }) => button);
      const row = make("div", { className: "named", role: "group", ariaLabel: "From the text" });
      row.append("From the text:", ...buttons);
      if (buttons.length) this.querySelector(".controls").after(row);
      this.createFields(data.controls);
      this.showSettings(this.frames[0] ?? data);
    }

    createFields(controls) {
      this.controls = JSON.stringify(controls);
      this.fields = controls.map(([name, kind], n) => {
        const type = { slider: "range", switch: "checkbox", fixed: "text" }[kind];
        const disabled = kind === "fixed" && !this.isLive;
        const input = type ? make("input", { type, disabled }) : make("select");
        const field = { kind, input, label: make("label"), reading: make("output") };
        field.label.append(make("span", { textContent: name }), input, field.reading);
        const chosen = () => {
          if (kind === "fixed") return [0, input.value];
          return field.stops[kind === "switch" ? Number(input.checked) : input.value];
        };
        input.oninput = () => {
          if (!this.isLive) this.show(this.nearest(n, chosen()[1]));
          else if (kind === "slider") input.ariaValueText = field.reading.textContent = chosen()[1];
        };
        input.onchange = () =>
          this.isLive && this.goTo((this.wanted ?? this.settings).with(n, chosen()));
        return field;
      });
      this.querySelector(".controls").replaceChildren(...this.fields.map(({ label }) => label));
    }

    /** The frame with this label on control `n` that leaves most of the others as they are. */
    nearest(n, label) {
      const kept = ({ settings }) =>
        settings.reduce((sum, [, each], i) => sum + (each === this.settings[i][1]) / 2 ** i, 0);
      const frames = this.frames.filter(({ settings }) => settings[n][1] === label);
      return frames.reduce((best, each) => (kept(each) > kept(best) ? each : best));
    }

    /** While Python draws, only the latest wish waits. */
    async goTo(settings) {
      const isWaiting = this.wanted;
      this.wanted = settings;
      if (isWaiting) return;
      let frame;
      for (let asked; asked !== this.wanted;) {
        asked = this.wanted;
        const frames = !this.isLive || this.cell.recordingHolds ? this.frames : [];
        frame = frames.find((each) => labels(each.settings) === labels(asked));
        frame ??= await this.cell.draw(Number(this.dataset.number ?? 0), asked);
        if (!frame) break;
      }
      this.wanted = null;
      if (frame) this.show(frame);
      else this.showSettings(this.frame); // Python has ended, so the controls go back
    }

    show(frame) {
      const scrolling = () => [...this.querySelectorAll(".output, .picture > div")];
      const offsets = scrolling().map((each) => each.scrollLeft);
      if (frame.nodes) this.querySelector(".frame").replaceChildren(...frame.nodes);
      else this.querySelector(".frame").innerHTML = frame.html; // which the build wrote
      scrolling().forEach((each, i) => (each.scrollLeft = offsets[i] ?? 0));
      if (frame.nodes && JSON.stringify(frame.controls) !== this.controls)
        this.createFields(frame.controls);
      this.showSettings(frame);
    }

    showSettings(frame) {
      const { settings } = frame;
      [this.frame, this.settings] = [frame, settings];
      for (const each of this.named)
        each.button.ariaPressed = labels(each.settings) === labels(settings);
      this.fields.forEach((field, n) => {
        const isRecorded = ([, label]) => this.frames.some((each) => each.settings[n][1] === label);
        field.stops = frame.stops[n].filter((stop) => this.isLive || isRecorded(stop));
        const [place, label] = settings[n];
        const value = field.stops.findIndex(([, each]) => each === label);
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
