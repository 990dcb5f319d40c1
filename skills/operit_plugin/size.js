// A prompt's size as Operit counts it, so that the reminder names the number that the app shows.

const NOT_HAN = /[^\u4e00-\u9fff]+/g;
const NOT_COUNTED = /<think(?:ing)?>.*?(?:<\/think(?:ing)?>|$)|<search>.*?(?:<\/search>|$)/gs;

/** @param {string} text */
function tokensOf(text) {
  const han = text.replace(NOT_HAN, "").length;
  return Math.floor(han * 1.5 + (text.length - han) * 0.25);
}

/**
 * As an OpenAI-style request has it. Other providers' wrapping differs by a few tokens.
 * @param {OfferedTool} tool
 */
function definition({ name, description, details, parametersStructured: given = [] }) {
  const properties = Object.fromEntries(
    given.map((each) => [each.name, { type: each.type, description: each.description }]),
  );
  const required = given.filter((each) => each.required).map((each) => each.name);
  const parameters = { type: "object", properties, required };
  const whole = details ? `${description}\n${details}` : description;
  return JSON.stringify({ type: "function", function: { name, description: whole, parameters } });
}

/** @param {Prompt} prompt */
function promptTokens({ preparedHistory: turns, processedInput: typed, availableTools = [] }) {
  const texts = turns.map(({ kind, content }) =>
    kind === "ASSISTANT" ? content.replace(NOT_COUNTED, "") : content,
  );
  if (typed && typed !== texts[texts.length - 1]) texts.push(typed);
  return [...texts, ...availableTools.map(definition)].reduce((n, text) => n + tokensOf(text), 0);
}

exports.promptTokens = promptTokens;
