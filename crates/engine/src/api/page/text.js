// Making elements, and writing figures as text.
// Keys and names are strangers' text. They reach the document only through put().

const find = (selector, within = document) => within.querySelector(selector);
const clone = id => document.importNode(find(id).content, true);
const add = (parent, tag, className = "") => parent.appendChild(Object.assign(document.createElement(tag), { className }));
// These characters would be invisible, or would reorder the text around them.
const UNSEEN = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const visible = text => text.replace(UNSEEN, char => `‹U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`);
function put(element, text) {
  // Leaving equal text alone keeps the operator's selection.
  if (element.textContent !== visible(text)) element.textContent = visible(text);
}
const hasFocus = element => element.contains(document.activeElement);
/** The focus holds things in place, which only a user of the keyboard needs, so a mouse click leaves none. */
function onPress(button, action) {
  button.onclick = event => {
    if (event.detail) button.blur();
    action();
  };
}
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const now = () => performance.now();

const FULL = new Intl.NumberFormat("en"), SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const PRECISE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const count = number => (number < 1e6 ? FULL : SHORT).format(number);
const rate = number => number === undefined ? "–" : number > 0 && number < 0.1 ? "<0.1" : SHORT.format(number);
const percent = share => share > 0 && share < 0.01 ? "<1%" : Math.round(100 * share) + "%";
const clock = date => date.toLocaleTimeString([], { hourCycle: "h23" });
const words = object => Object.entries(object).map(([name, value]) => value === true ? name : `${name}=${value}`).join(" ");

/** In its two largest units, such as "2 h 31 min". */
function duration(seconds) {
  const whole = Math.ceil(seconds);
  const parts = [[whole / 86400, "d"], [whole / 3600 % 24, "h"], [whole / 60 % 60, "min"], [whole % 60, "s"]];
  const first = parts.findIndex(([number]) => number >= 1);
  if (first < 0) return "0 s";
  return parts.slice(first, first + 2).filter(([number]) => number >= 1).map(([number, unit]) => `${Math.floor(number)} ${unit}`).join(" ");
}

/** Each unit is 1,024 of the last, as in nginx's sizes, so that `rate=2m` reads as 2 MB. */
function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  // A figure that would round to 1,000 takes the next unit.
  const power = units.findIndex((_, index) => bytes / 1024 ** index < 999.5);
  return `${PRECISE.format(power ? bytes / 1024 ** power : Math.round(bytes))} ${units[power]}`;
}

/** A count that was scaled up from a share of the table's cells is shown as a range that holds it about 19 times in 20. */
function estimate(number, share) {
  if (share === 1) return count(number);
  const found = number * share, margin = 2 * Math.sqrt(found + 1);
  const [low, high] = [found + 1 - margin, found + 1 + margin].map(bound => ROUGH.format(Math.max(0, Math.round(bound / share))));
  return low === high ? `about ${low}` : `about ${low} to ${high}`;
}
