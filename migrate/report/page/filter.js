"use strict";
{
  const byId = (id) => document.getElementById(id);
  const mostOpen = 20;
  let groups;

  const textOf = (elements) => [...elements].map((e) => e.textContent).join(" ").toLowerCase();

  // The text is gathered at the first use, so that a large report opens at once.
  const gather = () => [...document.querySelectorAll("main > details")].map((element) => ({
    element,
    wasOpen: element.open,
    text: textOf(element.querySelectorAll("summary cite, .finding h3")),
    rows: [...element.querySelectorAll("tbody tr")].map((row) => ({
      row,
      status: row.className,
      text: textOf(row.cells),
    })),
  }));

  const set = (element, property, value) => {
    if (element[property] !== value) element[property] = value;
  };

  const apply = () => {
    groups ??= gather();
    const status = byId("status").value;
    const words = byId("text").value.toLowerCase().split(/\s+/).filter(Boolean);
    const filtering = status !== "" || words.length > 0;
    let shownGroups = 0;
    let shownRules = 0;
    for (const group of groups) {
      const rest = words.filter((word) => !group.text.includes(word));
      const fits = group.rows.map((r) => (status === "" || r.status === status) && rest.every((word) => r.text.includes(word)));
      const count = fits.filter(Boolean).length;
      const shown = count > 0 || (status === "" && rest.length === 0);
      set(group.element, "hidden", !shown);
      if (!shown) continue;
      group.rows.forEach((r, i) => set(r.row, "hidden", !fits[i]));
      set(group.element, "open", filtering ? shownGroups < mostOpen : group.wasOpen);
      shownGroups++;
      shownRules += count;
    }
    byId("shown").value = filtering ? `Rules: ${shownRules}. NSGs: ${shownGroups} of ${groups.length}.` : "";
  };

  // A row's class is its rule's status, or in a review its action.
  for (const status of new Set([...document.querySelectorAll("tbody tr")].map((row) => row.className))) {
    byId("status").add(new Option(status));
  }
  byId("filter").hidden = false;
  byId("filter").addEventListener("input", apply);
  byId("filter").addEventListener("submit", (event) => event.preventDefault());

  // Not every browser prints what is folded away.
  addEventListener("beforeprint", () => {
    const folded = [...document.querySelectorAll("details:not([open])")];
    folded.forEach((element) => { element.open = true; });
    addEventListener("afterprint", () => folded.forEach((element) => { element.open = false; }), { once: true });
  });
}
