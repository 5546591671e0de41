// The player's language, and the terms that explain themselves.

const CATALOGUE = JSON.parse(document.getElementById("catalogue").textContent);
const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);

// As in Python. With an element in a slot it gives a list of parts, and otherwise a string.
function msg(template, slots = {}) {
  const parts = (Object.hasOwn(CATALOGUE, template) ? CATALOGUE[template] : template).split(/\{(\w+)\}/).map((part, index) => {
    const value = index % 2 ? (slots[part.toLowerCase()] ?? part) : part;
    if (typeof value === "object") return value;
    return index % 2 && /^[A-Z]/.test(part) ? capital(String(value)) : String(value);
  });
  return parts.every((part) => typeof part === "string") ? parts.join("") : parts;
}

// Of a message that Python packed as its template and its slots.
function said(message) {
  if (!Array.isArray(message)) return message;
  const [template, slots] = message;
  return msg(template, Object.fromEntries(Object.entries(slots).map(([name, value]) => [name, said(value)])));
}

// Translators: each term is followed by its meaning. Bars part the forms in which a reason may have it.
const TERMS = {
  genbutsu: [msg("genbutsu"), msg("A tile that this player has discarded, or let pass after riichi. It cannot deal in to them.")],
  suji: [msg("suji|half suji"), msg("A tile three away from a genbutsu, such as 1 or 7 beside a 4. No two-sided wait can take it, though other waits can. A 4, 5 or 6 needs both sides, and with one it is half suji.")],
  wall: [msg("behind a wall"), msg("You can see all four of a tile that a two-sided wait on this one would need.")],
  shanten: [msg("shanten"), msg("How many tiles the hand must still exchange to be tenpai.")],
  tenpai: [msg("tenpai"), msg("One tile short of a complete hand. If the wall runs out, those in tenpai are paid by the others.")],
  accepts: [msg("accepts|acceptance"), msg("The unseen tiles that would lower the shanten, or at tenpai complete the hand.")],
  furiten: [msg("furiten"), msg("You have discarded one of your own winning tiles, so you can win only by tsumo.")],
  yaku: [msg("yaku"), msg("A scoring pattern. A hand needs one to win, and dora do not count.")],
  yakuhai: [msg("yakuhai"), msg("A triplet of dragons, of your own wind or of the round's. It is a yaku even in an open hand.")],
  tanyao: [msg("tanyao"), msg("The yaku of a hand with no 1, 9 or honour.")],
  flush: [msg("flush"), msg("A hand of one suit, with honours (honitsu) or without (chinitsu).")],
  dora: [msg("dora"), msg("Bonus tiles, worth a han each: the tile after the indicator, and any red five.")],
  ura: [msg("ura dora"), msg("Hidden dora, which count only for a win with riichi.")],
  ippatsu: [msg("ippatsu"), msg("A han for winning within a turn of your riichi.")],
  dealIn: [msg("deal in|deals in|dealt in|deal-in"), msg("To discard the tile that another player wins on. The chance is a model's estimate, from what you could see.")],
  fold: [msg("fold|folds"), msg("To give up on winning, and discard only the safest tiles.")],
  playout: [msg("playout|playouts"), msg("The round played to its end by a model, with the tiles that you could not see dealt afresh.")],
  cost: [msg("cost|costs"), msg("How much worse your final place is expected to be than after the best move. 0.10 is one place in ten games. The ± is a 95% interval, and ~ marks a guess.")],
};
const MEANINGS = new Map(Object.values(TERMS).flatMap(([forms, meaning]) => forms.split("|").map((form) => [form.toLowerCase(), meaning])));
const FORMS = [...MEANINGS.keys()].sort((a, b) => b.length - a.length).map((form) => form.replace(/[$(-+.?[-^{-}]/g, "\\$&"));
const ANY_TERM = new RegExp(`(?<![a-z])(${FORMS.join("|")})(?![a-z])`, "i");

function term(words, meaning) {
  const explain = ({ currentTarget }) => {
    const tip = fill(byId("tip"), make("b", {}, capital(words)), " ", meaning);
    tip.showPopover();
    const { left, top, bottom } = currentTarget.getBoundingClientRect();
    tip.style.left = `${Math.max(6, Math.min(left, document.documentElement.clientWidth - tip.offsetWidth - 6))}px`;
    tip.style.top = `${bottom + tip.offsetHeight + 10 < innerHeight ? bottom + 4 : top - tip.offsetHeight - 4}px`;
  };
  // A real button would let a line end with the bracket before it.
  const node = make("span", { class: "term", role: "button", tabindex: 0, onclick: explain }, words);
  node.onkeydown = (press) => void (["Enter", " "].includes(press.key) && (press.preventDefault(), explain(press)));
  return node;
}

// Only a term's first use is marked. `met` has the meanings that were offered already.
function withTerms(part, met) {
  if (typeof part !== "string") return part;
  return part.split(ANY_TERM).map((words, index) => {
    const meaning = index % 2 && MEANINGS.get(words.toLowerCase());
    return meaning && !met.has(meaning) && met.add(meaning) ? term(words, meaning) : words;
  });
}

addEventListener("scroll", () => byId("tip").hidePopover(), true);
