// Numbers, times and amounts as people read them.

// Making a format takes far longer than using it, and toLocaleString makes one each time.
const WHOLE = new Intl.NumberFormat("en-US");
const [CENTS, FINE] = [2, 4].map(
  (digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: digits }),
);
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** An unknown cost is never shown as nothing. @param {number | null} usd */
export function money(usd) {
  if (usd === null) return "unknown";
  if (usd > 0 && usd < 0.00005) return "<$0.0001";
  return `$${(usd < 1 ? FINE : CENTS).format(usd)}`;
}

/** @param {number} number */
export function count(number) {
  return WHOLE.format(number);
}

/** @param {number} number @param {string} noun */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  if (seconds < 10) return `${(ms / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  if (hours < 24) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {number} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 2880
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 1440)} d ago`;
}

/** @param {number} time */
export function moment(time) {
  return DATE_AND_TIME.format(time);
}

/** @type {Record<string, string>} */
export const VERDICTS = {
  approve: "approved",
  revise: "sent back",
  reject: "rejected",
  answer: "answered",
};

/** With its date, unless that is today. @param {number} time */
export function clock(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return (isToday ? TIME : DATE_AND_TIME).format(time);
}

/** A listing has only the first 120 bytes of a task, less any character that they would split.
 * @param {string} task */
export function taskStart(task) {
  return new TextEncoder().encode(task).length > 116 ? `${task}…` : task;
}

/** @param {string} status */
export function isAtWork(status) {
  return status === "running" || status === "queued";
}

/** @param {string} status */
export function isGoing(status) {
  return isAtWork(status) || status === "waiting" || status === "sleeping";
}
