// A stand-in for what Operit gives a plugin. `phone` is set by the test, and outlives a restart.

const hooks = {};
const modules = {};

function require(request) {
  const path = request.replace("./", "");
  const name = [path, `${path}.js`, `${path}.json`].find((each) => each in packed);
  if (!name) throw new Error(`Cannot resolve module ${request}`);
  if (!modules[name]) {
    const isData = name.endsWith(".json");
    modules[name] = isData ? JSON.parse(packed[name]) : {};
    if (!isData) new Function("exports", "require", packed[name])(modules[name], require);
  }
  return modules[name];
}

function tool(name, work) {
  return async (...given) => {
    phone.called.push(name);
    if (phone.broken.includes(name)) throw new Error(`${name} failed on SECRET`);
    return work(...given);
  };
}

function registering(kind) {
  return (hook) => {
    const exported = Object.values(require(manifest.main));
    if (!exported.includes(hook.function)) throw new Error(`${hook.id} is not exported`);
    hooks[kind] = hook.function;
  };
}

const manifest = require("manifest.json");
const console = { error: (message) => phone.logged.push(message) };
const getLang = () => phone.lang;
Date.now = () => phone.now;

const ToolPkg = {
  getConfigDir: (id) => `/plugins/${id}`,
  registerChatInputHook: registering("input"),
  registerPromptFinalizeHook: registering("send"),
  registerPromptEstimateFinalizeHook: registering("estimate"),
};

const Tools = {
  Chat: { getMessages: tool("messages", () => ({ messages: [...phone.messages].reverse() })) },
  Files: {
    exists: tool("exists", (path) => ({ exists: path in phone.files })),
    read: tool("read", (path) => ({ content: phone.files[path] })),
    write: tool("write", (path, content) => Object.assign(phone.files, { [path]: content })),
  },
  SoftwareSettings: { listModelConfigs: tool("configs", () => ({ configs: phone.configs })) },
  UI: { getPageInfo: tool("page", () => phone.page) },
};

require(manifest.main).registerToolPkg();
