const PAGE = 10;
const textOf = (member) => [member.article, member.parts.map((part) => part.text).join(""), ...member.readouts.map((row) => row.readout)];
const searchable = new Map(PAIRS.map((pair) => [pair, pair.members.flatMap(textOf).join("\n").toLowerCase()]));
let found = [];

function showMore() {
  const list = byId("pairs");
  const next = found.slice(list.children.length, list.children.length + PAGE);
  list.append(...next.map((pair) => element("div", "pair", ...pair.members.map(memberCard))));
  byId("more").hidden = list.children.length >= found.length;
}

function filter() {
  const [words, design, kind] = ["search", "design", "kind"].map((id) => byId(id).value.trim().toLowerCase());
  const hasKind = (pair) => pair.members[0].parts.some((part) => part.anchor && part.kind === kind);
  found = PAIRS.filter((pair) => searchable.get(pair).includes(words) && (!design || pair.design === design) && (!kind || hasKind(pair)));
  byId("count").textContent = `${found.length} of ${PAIRS.length} pairs`;
  byId("pairs").replaceChildren();
  showMore();
}

for (const id of ["search", "design", "kind"]) byId(id).oninput = filter;
byId("more").onclick = showMore;
filter();
