// What is remembered of a chat. The folder is shared storage, so a note holds no text.

const { toolpkg_id: PLUGIN } = require("./manifest.json");

/**
 * @typedef {object} Note
 * @property {number} tokens the size of the next prompt
 * @property {number} usedAt when the cache was last used, in milliseconds
 * @property {boolean} held a message was held, and none has been sent since
 * @property {boolean} toldLong the user was told, and the chat has stayed long since
 */

/**
 * Hooks can overlap. They change one object for each chat, so that none undoes another's change.
 * @type {Map<string, Note>}
 */
const notes = new Map();

/** @param {string} chat */
function fileOf(chat) {
  return `${ToolPkg.getConfigDir(PLUGIN)}/${encodeURIComponent(chat)}.json`;
}

/** @param {string} file */
async function stored(file) {
  if (!(await Tools.Files.exists(file)).exists) return {};
  const { content } = await Tools.Files.read(file);
  try {
    return JSON.parse(content) ?? {};
  } catch {
    return {}; // it was cut off, and the next turn writes it anew
  }
}

/** @param {string} chat */
async function noteOf(chat) {
  const kept = notes.has(chat) ? {} : await stored(fileOf(chat));
  const note = notes.get(chat) ?? {
    tokens: Number(kept.tokens) || 0,
    usedAt: Number(kept.usedAt) || 0,
    held: kept.held === true,
    toldLong: kept.toldLong === true,
  };
  notes.set(chat, note);
  return note;
}

/** @param {string} chat */
async function save(chat) {
  await Tools.Files.write(fileOf(chat), JSON.stringify(notes.get(chat)));
}

exports.noteOf = noteOf;
exports.save = save;
