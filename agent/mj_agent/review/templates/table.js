// Draws the table. Each seat is drawn as if it sat at the bottom, and is then turned to its place.

const SVG_TAGS = new Set(["svg", "g", "use", "rect", "text", "path", "title"]);

// Text is only ever added as a text node, so that no name can become markup.
function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const points = (count) => count.toLocaleString("en");
const kindOf = (name) => name.replace("0", "5");
const heightOf = (width) => (width * 4) / 3;

// `y` is the tile's lower edge, so that a sideways tile lines up with its neighbours.
function tile(name, x, y, width, { sideways = false, style = "" } = {}) {
  const height = heightOf(width);
  const place = sideways ? `translate(${x} ${y}) rotate(-90)` : `translate(${x} ${y - height})`;
  return make(
    "g",
    { transform: place, class: `tile ${style}` },
    make("use", { href: `#tile-${name}`, width, height }),
    style && make("rect", { class: "mark", width, height, rx: width / 8 }),
  );
}

function river(discards, isOffering) {
  const width = 30;
  let x = 0;
  return discards.map((discard, index) => {
    const row = Math.min(Math.floor(index / 6), 2);
    if (index === 6 * row) x = -3 * width;
    const isOffered = isOffering && index === discards.length - 1;
    const style = isOffered ? "offered" : discard.called ? "called" : discard.tsumogiri ? "dim" : "";
    const drawn = tile(discard.tile, x, 150 + row * heightOf(width), width, { sideways: discard.riichi, style });
    x += discard.riichi ? heightOf(width) : width;
    return drawn;
  });
}

// From the right. The called tile lies sideways, towards the seat that it came from.
function melds(player, sideOf) {
  const width = 27;
  const drawn = [];
  let x = 306;
  for (const meld of player.melds) {
    const tiles = [...meld.tiles];
    const added = meld.type === "added kan" && tiles.pop();
    let called = -1;
    if (meld.source === null) {
      tiles.splice(0, 4, "back", tiles[0], tiles[1], "back");
    } else {
      called = { 3: 0, 2: 1, 1: tiles.length - 1 }[sideOf(meld.source)];
      tiles.splice(called, 0, tiles.pop());
    }
    for (let index = tiles.length - 1; index >= 0; index--) {
      const sideways = index === called;
      x -= sideways ? heightOf(width) : width;
      drawn.push(tile(tiles[index], x, 350, width, { sideways }));
      if (sideways && added) drawn.push(tile(added, x, 350 - width, width, { sideways }));
    }
    x -= 5;
  }
  for (let north = 0; north < player.norths; north++) drawn.push(tile("4z", 206 + 22 * north, 268, 22));
  return drawn;
}

function ownHand(decision) {
  const width = 42;
  const tiles = [...decision.hands[0]];
  if (decision.drawn) tiles.push(...tiles.splice(tiles.lastIndexOf(decision.drawn), 1));
  const discards = decision.moves.filter((move) => /discard|riichi/.test(move.choice));
  const played = decision.moves[decision.played];
  return tiles.map((name, index) => {
    const x = -304 + index * width + (decision.drawn && index === tiles.length - 1 ? 12 : 0);
    const kind = kindOf(name);
    const own = tiles.findLastIndex((other) => kindOf(other) === kind) === index
      ? discards.filter((move) => move.tile === kind)
      : [];
    const chance = own.reduce((sum, move) => sum + move.chance, 0);
    const top = 290 - 42 * chance;
    return make(
      "g",
      {},
      tile(name, x, 350, width, { style: own.includes(played) ? "played" : "" }),
      chance >= 0.015 && [
        make("rect", { class: "chance", x: x + 9, y: top, width: width - 18, height: 290 - top, rx: 2 }),
        make("text", { class: "share", x: x + width / 2, y: top - 4 }, percent(chance)),
      ],
    );
  });
}

// The seat across would have its text upside down.
function label(side, style, x, y, ...words) {
  const turned = side === 2 ? { transform: `rotate(180 ${x} ${y - 6})`, class: `${style} turned` } : {};
  return make("text", { class: style, x, y, ...turned }, ...words);
}

function otherHand(decision, place, side, player, name, isRevealed) {
  const hand = decision.hands[place] ?? Array(13 - 3 * player.melds.length).fill("back");
  const tenpai = decision.tenpai && ` · tenpai ${percent(decision.tenpai[place - 1])}`;
  const shortName = [...name].length > 14 ? `${[...name].slice(0, 13).join("")}…` : name;
  return [
    label(side, "name", -196, 300, shortName, tenpai),
    ...hand.map((own, index) => tile(isRevealed ? own : "back", -196 + 30 * index, 350, 30)),
  ];
}

function centre(decision) {
  const { round, honba, sticks } = decision.table;
  const indicators = [...decision.indicators, ...Array(5).fill("back")].slice(0, 5);
  return [
    make("rect", { class: "centre", x: -102, y: -102, width: 204, height: 204, rx: 12 }),
    make("text", { class: "round", y: -32 }, round),
    make("text", { class: "small", y: -11 }, `honba ${honba} · sticks ${sticks}`),
    ...indicators.map((name, index) => tile(name, -60 + 24 * index, 32, 24)),
    make("text", { class: "small", y: 51 }, `${decision.wall} tiles left`),
  ];
}

function drawTable(svg, decision, viewer, names, isRevealed) {
  const seats = names.map((_, place) => {
    const seat = (viewer + place) % names.length;
    const side = (seat - viewer + 4) % 4; // three players leave the fourth seat's side empty
    const player = decision.table.players[seat];
    return make(
      "g",
      { transform: `rotate(${-90 * side})`, class: place ? "other" : "own" },
      label(side, player.wind === "East" ? "score dealer" : "score", 0, 83, `${player.wind[0]} ${points(player.score)}`),
      player.river.some((discard) => discard.riichi) && [
        make("rect", { class: "stick", x: -40, y: 90, width: 80, height: 7, rx: 3.5 }),
        make("path", { class: "stick-dot", d: "M0 93.5h0" }),
      ],
      river(player.river, decision.is_discard && decision.offered_by === place),
      melds(player, (source) => (source - seat + 4) % 4),
      place ? otherHand(decision, place, side, player, names[seat], isRevealed) : ownHand(decision),
    );
  });
  svg.replaceChildren(...centre(decision), ...seats);
  svg.setAttribute("aria-label", `${decision.table.round}. The hand is ${decision.hands[0].join(" ")}.`);
}
