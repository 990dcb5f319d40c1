// Hold a message once when its chat has passed the hand-off size, or is large and its cache cold.

const { coldTokens, handoffTokens, lifetimes, onPhone } = require("./limits");
const { noteOf, save } = require("./notes.js");
const { promptTokens } = require("./size.js");

// The cards of a group have prompts of different sizes, so a slightly smaller one is no fresh start.
const SHRUNK = 0.8 * handoffTokens;
const LARGE = Math.min(coldTokens, SHRUNK); // a smaller chat leaves no file
const LAST_MESSAGES = 6; // enough to reach a reply, which names its model

/**
 * Android shows a toast for two seconds, and cuts it after two short lines.
 * @param {boolean} isCold
 * @param {number} tokens
 * @param {string} lang
 */
function line(isCold, tokens, lang) {
  const thousands = Math.round(tokens / 1000);
  if (lang.toLowerCase().startsWith("zh")) {
    const size = `${thousands / 10} 万 token`;
    return isCold
      ? `缓存可能已过期（${size}）：开新对话更省，或再发一次继续`
      : `对话已达 ${size}：请让模型“交接”，或再发一次继续`;
  }
  return isCold
    ? `Cache likely cold (${thousands}k tokens). Start a new chat, or send again.`
    : `Long chat (${thousands}k tokens). Ask for a hand-off, or send again.`;
}

/**
 * A reply does not name its configuration, so any one with this model counts.
 * @param {string} model
 */
async function hasHourSwitch(model) {
  const { configs } = await Tools.SoftwareSettings.listModelConfigs();
  return configs.some((each) => each.enableClaude1hPromptCache && each.modelList.includes(model));
}

/**
 * @param {string} chat
 * @param {number} usedAt
 */
async function cacheIsCold(chat, usedAt) {
  const { messages } = await Tools.Chat.getMessages(chat, { order: "desc", limit: LAST_MESSAGES });
  const { modelName: model, provider = "" } = messages.find((each) => each.modelName) ?? {};
  if (!model || onPhone.includes(provider.replace(/\/.*/s, "").toLowerCase())) return false;
  // A reply is dated by its start, and `usedAt` misses the turns while the plugin was off.
  const pause = (Date.now() - Math.max(usedAt, ...messages.map((each) => each.timestamp))) / 1000;
  const lifetime = lifetimes.find(({ models }) => new RegExp(models, "i").test(model));
  if (!lifetime || !(pause > lifetime.seconds)) return false;
  return pause > lifetime.withHourSwitch || !(await hasHourSwitch(model));
}

/**
 * @param {Draft} draft
 * @param {string} lang
 * @returns {Promise<Hold | null>}
 */
async function holdFor({ chatId: chat, isProcessing, submitSource }, lang) {
  // The queue sends by itself, and would stall with nobody there to send again.
  if (!chat || isProcessing || submitSource === "queue") return null;
  const note = await noteOf(chat);
  if (note.held) return null;
  const isCold = note.tokens >= coldTokens && (await cacheIsCold(chat, note.usedAt));
  const isLong = note.tokens >= handoffTokens;
  if (note.held || !(isCold || (isLong && !note.toldLong))) return null;
  note.held = true;
  note.toldLong = note.toldLong || isLong;
  await save(chat); // first, and a failure lets the message go: a hold that is not noted comes back
  return { action: "block", message: line(isCold, note.tokens, lang) };
}

/**
 * @param {Prompt} prompt
 * @param {boolean} isSent false if the app only estimates its size
 */
async function noteSize(prompt, isSent) {
  const { chatId: chat, functionType, metadata } = prompt;
  if (!chat || (functionType ?? "CHAT") !== "CHAT" || metadata?.isSubTask) return;
  const tokens = promptTokens(prompt);
  const note = await noteOf(chat);
  const before = note.tokens;
  // An estimate that has grown ends a turn. Any other says nothing of the cache.
  if (isSent || tokens > before) note.usedAt = Date.now();
  if (isSent) note.held = false;
  if (tokens < SHRUNK) note.toldLong = false;
  note.tokens = tokens;
  if (Math.max(tokens, before) >= LARGE) await save(chat);
}

exports.holdFor = holdFor;
exports.noteSize = noteSize;
