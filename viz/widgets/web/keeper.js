// Puts minigrad's widgets into the notebook when JupyterLab saves it, so that they are still there
// when their kernel is gone. JupyterLab reads saved widgets back whatever its settings are, but by
// default it writes none. Only what an output shows is written.

const STATE = "application/vnd.jupyter.widget-state+json";
const VIEW = "application/vnd.jupyter.widget-view+json";
const REFERENCE = /(?:IPY_MODEL_|"model_id":")([\w-]+)/g;
const WATCHED = Symbol.for("minigrad.keeper");
const SETTLE_MS = 1000; // for JupyterLab to draw the outputs that it has not missed

// The script of a saved stepper. The real one is long, so the steppers of a notebook share a copy.
const BORROW = `export default { async render(context) {
  const { model } = context;
  const owner = await model.widget_manager.get_model(model.get("_script").split("IPY_MODEL_")[1]);
  const file = new Blob([owner.get("_esm")], { type: "text/javascript" });
  return (await import(URL.createObjectURL(file))).default.render(context);
} };`;

/** Adds to `found` the model `id`, and all that it contains or refers to. */
function gather(id, models, found = {}) {
  if (id in found || !(id in models)) return found;
  found[id] = models[id];
  const { _packed, _esm, ...state } = models[id].state;
  for (const [, other] of JSON.stringify(state).matchAll(REFERENCE)) gather(other, models, found);
  return found;
}

/** The models of each output that has a widget of minigrad's somewhere in it. */
function onShow(notebook, models) {
  const outputs = notebook.toJSON().cells.flatMap((cell) => cell.outputs ?? []);
  const trees = outputs.map((output) => gather(output.data?.[VIEW]?.model_id, models));
  const isOurs = ({ state }) => state._dom_classes?.includes("mg-kept");
  return Object.assign({}, ...trees.filter((tree) => Object.values(tree).some(isOurs)));
}

/** The same models, as they are best stored. `_minigrad` marks them as ours to remove. */
function forTheFile(models) {
  const stored = {};
  function store(id, model, state) {
    stored[id] = { ...model, state: { ...state, _minigrad: true } };
  }
  const scripts = Object.keys(models).filter((id) => id.endsWith("-script"));
  const owners = new Map(scripts.map((id) => [models[id].state._esm, id]));
  for (const [id, model] of Object.entries(models)) {
    const { _packed, _esm, _css, ...rest } = model.state;
    if (_packed && _esm !== BORROW) {
      if (!owners.has(_esm)) {
        owners.set(_esm, `${id}-script`);
        store(`${id}-script`, model, { _esm, _css, _anywidget_id: rest._anywidget_id });
      }
      const _script = `IPY_MODEL_${owners.get(_esm)}`;
      store(id, model, { ...rest, _packed, _esm: BORROW, _script });
    } else if (model.model_module === "@jupyter-widgets/controls") {
      // With no kernel, a slider that moved would disagree with its picture.
      const secret = model.model_name === "PasswordModel" && { value: "" };
      store(id, model, { ...model.state, disabled: true, ...secret });
    } else {
      store(id, model, model.state);
    }
  }
  return stored;
}

/** JupyterLab may draw an output just before it reads the saved models, and never tries again. */
async function redrawMissed(notebook, manager) {
  for (const { outputs } of [...notebook.cells]) {
    for (let i = 0; i < outputs?.length; i++) {
      const output = outputs.get(i);
      const id = output.data[VIEW]?.model_id;
      if (!output.trusted || !manager.has_model(id)) continue;
      const { views } = await manager.get_model(id);
      if (Object.keys(views).length > 0 || outputs.get(i) !== output) continue;
      const { dirty } = notebook;
      outputs.set(i, output.toJSON());
      notebook.dirty = dirty;
    }
  }
}

function initialize({ model }) {
  const manager = model.widget_manager;
  const { context } = manager;
  if (!context?.saveState || context[WATCHED]) return; // only JupyterLab's notebooks have one
  context[WATCHED] = true;
  const notebook = context.model;
  const inFile = () => notebook.getMetadata("widgets")?.[STATE]?.state ?? {};
  // Saved with the rest, this script also runs after a reopening, and removes what is cleared then.
  const names = ["_esm", "_css", "_anywidget_id", "_model_module_version"];
  const keeper = {
    model_name: "AnyModel",
    model_module: "anywidget",
    model_module_version: model.get("_model_module_version"),
    state: Object.fromEntries(names.map((name) => [name, model.get(name)])),
  };

  // `get_state_sync` leaves out the models whose kernel is gone, and a save cannot wait for more.
  const orphans = {};
  function adopt(models) {
    for (const [id, { state }] of Object.entries(Object.assign(orphans, models))) {
      if (!state._packed || !manager.has_model(id)) continue;
      manager.get_model(id).then((stepper) => {
        stepper.on("change:index change:_predict", () => Object.assign(state, stepper.changed));
      });
    }
  }
  adopt(inFile());
  manager.restored.connect(() => adopt({})); // the kernel's models load before those of the file
  context.sessionContext.statusChanged.connect(async (_, status) => {
    if (status === "restarting") adopt((await manager.get_state({ drop_defaults: true })).state);
  });

  setTimeout(() => context.isDisposed || redrawMissed(notebook, manager), SETTLE_MS);

  context.saveState.connect((_, stage) => {
    if (stage !== "started") return;
    const live = manager.get_state_sync({ drop_defaults: true }).state;
    const ours = onShow(notebook, { ...orphans, ...live });
    if (Object.keys(ours).length > 0) ours["minigrad-keeper"] = keeper;
    const others = Object.entries(inFile()).filter(([, { state }]) => !state._minigrad);
    const state = { ...Object.fromEntries(others), ...forTheFile(ours) };
    if (Object.keys(state).length === 0) return notebook.deleteMetadata("widgets");
    const saved = { [STATE]: { version_major: 2, version_minor: 0, state } };
    notebook.setMetadata("widgets", JSON.parse(JSON.stringify(saved)));
  });
}

export default { initialize };
