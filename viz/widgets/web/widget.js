// The anywidget shell: it ties the player's index and predict mode to the model's.
// `mount` is that of the player bundled before it.

import { unpackRecording } from "./unpack.js";

async function render({ model, el }) {
  const recording = await unpackRecording(model.get("_packed"));
  const send = (name) => (value) => {
    model.set(name, value);
    if (!model.get("_dropped")) model.save_changes(); // see dropping.py
  };
  const player = mount(el, recording, {
    index: model.get("index"),
    predict: model.get("_predict"),
    onMove: send("index"),
    onPredict: send("_predict"),
  });
  const followIndex = () => player.show(model.get("index"));
  const followPredict = () => player.setPredict(model.get("_predict"));
  model.on("change:index", followIndex);
  model.on("change:_predict", followPredict);
  return () => {
    model.off("change:index", followIndex);
    model.off("change:_predict", followPredict);
    player.destroy();
  };
}

export default { render };
