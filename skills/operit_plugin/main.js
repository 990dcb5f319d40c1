// The hooks. Each gives null, which changes nothing, unless it holds a message.

const { holdFor, noteSize } = require("./reminder.js");

/**
 * On any fault the message goes. The log gets only its kind, since its text may quote a chat.
 * @template Result
 * @param {() => Promise<Result>} work
 */
async function orNull(work) {
  try {
    return await work();
  } catch (error) {
    console.error(
      `Agent Cache Boost stood aside: ${error instanceof Error ? error.name : "fault"}`,
    );
    return null;
  }
}

/** @param {HookEvent<Draft>} event */
function onInput(event) {
  return orNull(async () =>
    event.eventName === "submit_requested" ? holdFor(event.eventPayload, getLang()) : null,
  );
}

/**
 * @param {HookEvent<Prompt>} event
 * @param {boolean} isSent
 */
function onPrompt(event, isSent) {
  return orNull(async () => {
    if (event.eventName === "before_send_to_model") await noteSize(event.eventPayload, isSent);
    return null;
  });
}

/** @param {HookEvent<Prompt>} event */
function onSend(event) {
  return onPrompt(event, true);
}

/**
 * The app sizes the next prompt after each turn, summary and edit. So this sees what a turn's
 * tools returned, which `onSend` does only a turn later.
 * @param {HookEvent<Prompt>} event
 */
function onEstimate(event) {
  return onPrompt(event, false);
}

function registerToolPkg() {
  ToolPkg.registerChatInputHook({ id: "acb_hold", function: onInput });
  ToolPkg.registerPromptFinalizeHook({ id: "acb_sent", function: onSend });
  ToolPkg.registerPromptEstimateFinalizeHook({ id: "acb_estimated", function: onEstimate });
  return true;
}

// The app finds a hook by its name on this very object.
exports.registerToolPkg = registerToolPkg;
exports.onInput = onInput;
exports.onSend = onSend;
exports.onEstimate = onEstimate;
