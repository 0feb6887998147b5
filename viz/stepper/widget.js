// The anywidget shell: it ties the player's index to the model's, and nothing else.

import { mount } from "./player.js";

function render({ model, el }) {
  const player = mount(el, model.get("_recording"), {
    index: model.get("index"),
    onMove(index) {
      model.set("index", index);
      model.save_changes();
    },
  });
  const follow = () => player.show(model.get("index"));
  model.on("change:index", follow);
  return () => {
    model.off("change:index", follow);
    player.destroy();
  };
}

export default { render };
