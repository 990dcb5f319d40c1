// The rules of acb_prune/anchors.py, for the few attributes that the app gives a script.
// A test holds the two to the same lines.

const LONGEST = 200; // characters of one label
const LONGEST_BORROWED = 40;

/**
 * @typedef {[number, number, number, number]} Box left, top, right and bottom
 * @typedef {object} Anchor
 * @property {ScreenNode} node
 * @property {string} flags
 * @property {string[]} texts
 * @property {boolean} takesText a list does not take its rows' text: each row needs its own place
 * @property {string} borrowed the first text within it, if that has an anchor of its own
 */

/**
 * Screen text can add neither a field nor a line.
 * @param {string | null | undefined} text
 */
function plain(text) {
  const words = (text ?? "").match(/[^\p{Cc}\p{Z}]+/gu) ?? [];
  return words.join(" ").replace(/\|/g, "¦");
}

/**
 * By characters, so that no emoji is cut in half.
 * @param {string} text
 * @param {number} limit
 */
function cut(text, limit) {
  const characters = [...text];
  return characters.length <= limit ? text : `${characters.slice(0, limit).join("")}…`;
}

/**
 * Unreadable bounds have no area.
 * @param {ScreenNode} node
 * @returns {Box}
 */
function box(node) {
  const found = /^\[(-?\d+),(-?\d+)\]\[(-?\d+),(-?\d+)\]$/.exec(node.bounds ?? "") ?? [];
  const [, left = 0, top = 0, right = 0, bottom = 0] = found.map(Number);
  return [left, top, right, bottom];
}

/**
 * The app says only what is clickable. The rest is told by the class, and a password by its name.
 * @param {ScreenNode} node
 */
function flagsOf(node) {
  const kind = node.className ?? "";
  const isField = /(EditText|AutoCompleteTextView)$/.test(kind);
  const flags = [
    node.isClickable && "c",
    /(ScrollView|RecyclerView|ListView)$/.test(kind) && "s",
    isField && "e",
    /(SeekBar|RatingBar|Slider)$/.test(kind) && "r",
    isField && /passw|pwd|密码/i.test(`${node.resourceId}${node.contentDesc}`) && "p",
  ];
  return flags.filter(Boolean).join("");
}

/** @param {ScreenNode} node */
function textsOf(node) {
  const text = plain(node.text);
  const description = plain(node.contentDesc);
  if (text.includes(description)) return text ? [text] : [];
  return description.includes(text) ? [description] : [text, description];
}

/**
 * @param {Box} own
 * @param {Box} window
 */
function isVisible([left, top, right, bottom], window) {
  if (right <= left || bottom <= top) return false;
  if (window[2] <= window[0]) return true;
  return left < window[2] && top < window[3] && right > window[0] && bottom > window[1];
}

/**
 * Take in the texts of a node within this control. False if they need their own anchor.
 * @param {Anchor} control
 * @param {string[]} texts
 */
function absorb(control, texts) {
  const fresh = texts.filter((text) => !control.texts.includes(text));
  const hasRoom = [...(control.texts.join(" ") + fresh.join(" "))].length < LONGEST;
  if (control.flags.includes("s")) return false;
  if (fresh.length && !(control.takesText && hasRoom)) return false;
  control.texts.push(...fresh);
  return true;
}

/** @param {ScreenNode} root */
function findAnchors(root) {
  /** @type {Anchor[]} */
  const anchors = [];
  const window = box(root);
  // `around` has the controls around the node, the nearest first.
  const waiting = [{ node: root, around: /** @type {Anchor[]} */ ([]), inPassword: false }];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    let { node, around, inPassword } = next;
    const flags = flagsOf(node);
    inPassword = inPassword || flags.includes("p");
    const texts = inPassword ? [] : textsOf(node);
    const isShown = (flags || texts.length) && isVisible(box(node), window);
    if (isShown && (flags || !around[0] || !absorb(around[0], texts))) {
      const takesText = !texts.length && !/[sp]/.test(flags);
      const anchor = { node, flags, texts, takesText, borrowed: "" };
      anchors.push(anchor);
      for (const outer of around) {
        if (!texts[0] || outer.borrowed || !outer.takesText) break;
        outer.borrowed = cut(texts[0], LONGEST_BORROWED);
      }
      if (flags) around = [anchor, ...around];
    }
    for (const child of [...(node.children ?? [])].reverse()) {
      waiting.push({ node: child, around, inPassword });
    }
  }
  return anchors;
}

/**
 * One line for each control and each visible text.
 * @param {ScreenNode} root
 */
function prune(root) {
  return findAnchors(root).map(({ node, flags, texts, borrowed }, index) => {
    const name = node.resourceId?.split("/").pop();
    const label = cut(texts.join(" ") || borrowed || (name ? plain(`#${name}`) : ""), LONGEST);
    const [left, top, right, bottom] = box(node);
    const kind = plain(node.className).slice(0, 60);
    return `${index}|${kind}|${label}|[${left},${top}][${right},${bottom}]|${flags}`;
  });
}

exports.plain = plain;
exports.prune = prune;
