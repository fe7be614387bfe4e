// One member of each within-article pair, chosen by a coin, so that every guess is an independent half chance.
const deck = PAIRS.filter((pair) => pair.design === "within")
  .map((pair) => ({ place: Math.random(), member: pair.members[Math.floor(Math.random() * 2)] }))
  .sort((a, b) => a.place - b.place)
  .map((card) => card.member);
const buttons = [...document.querySelectorAll("[data-arm]")];
let asked = 0;
let right = 0;

// The chance that a coin gets at least `wins` of `tries` right.
function chanceOf(wins, tries) {
  let chances = [1];
  for (let i = 0; i < tries; i++) chances = [...chances, 0].map((chance, k) => (chance + (chances[k - 1] ?? 0)) / 2);
  return chances.slice(wins).reduce((a, b) => a + b);
}

function ask() {
  byId("readout").textContent = deck[asked]?.masked ?? (deck.length ? "That was the last one." : "This run has no pairs.");
  byId("answer").replaceChildren();
  byId("next").hidden = true;
  for (const button of buttons) button.disabled = asked >= deck.length;
}

function answer(arm) {
  const member = deck[asked++];
  right += arm === member.label;
  const chance = chanceOf(right, asked);
  byId("score").textContent =
    `${arm === member.label ? "Right" : "Wrong"}. You have ${right} of ${asked}, and chance is ${asked / 2}. ` +
    `A coin does at least as well ${chance < 0.01 ? "under 1" : Math.round(100 * chance)}% of the time.`;
  byId("answer").replaceChildren(memberCard(member));
  for (const button of buttons) button.disabled = true;
  byId("next").hidden = false;
  byId("next").focus();
}

for (const button of buttons) button.onclick = () => answer(button.dataset.arm);
byId("next").onclick = ask;
ask();
