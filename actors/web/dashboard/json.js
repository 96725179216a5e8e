// JSON in which a tool's arguments keep their digits. JSON.parse would round them to doubles, and a
// person would approve another number than the one that runs.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/gs;

/** A number as it was written. */
class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export function isObject(value) {
  return Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;
}

/**
 * Numbers under a key `arguments` stay as they were written; with `isExact`, all of them do.
 * @param {string} text @returns {any}
 */
export function parse(text, isExact = false) {
  if (!isExact && !text.includes('"arguments"')) return JSON.parse(text);
  /** @type {string[]} */
  const numbers = [];
  const indexed = text.replace(TOKEN, (token) =>
    token[0] === '"' ? token : ` ${numbers.push(token) - 1} `,
  );
  /** @param {any} value @param {boolean} keepsDigits */
  function restore(value, keepsDigits) {
    if (typeof value === "number")
      return keepsDigits ? new Digits(numbers[value]) : Number(numbers[value]);
    if (value && typeof value === "object")
      for (const key of Object.keys(value))
        value[key] = restore(value[key], keepsDigits || key === "arguments");
    return value;
  }
  return restore(JSON.parse(indexed), isExact);
}

/** With one member to a line. @param {unknown} value from `parse` @returns {string} */
export function stringify(value, indent = "") {
  if (value instanceof Digits) return value.text;
  if (!value || typeof value !== "object") return JSON.stringify(value);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const members = Object.entries(value).map(([key, member]) => {
    const name = Array.isArray(value) ? "" : `${JSON.stringify(key)}: `;
    return `${indent}  ${name}${stringify(member, `${indent}  `)}`;
  });
  return members.length ? `${open}\n${members.join(",\n")}\n${indent}${close}` : open + close;
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
