// Lists the rules, and first those that hold runs and wait for a decision.

import { get } from "../api.js";
import { h, refresh } from "../dom.js";
import { count, number, sentence, shortName, time, withCode } from "../format.js";
import { live } from "../live.js";
import { scopedButton } from "../parts/controls.js";
import { highlight } from "../parts/highlight.js";
import { heading, table } from "../parts/layout.js";
import { badge, empty, notice, toneOf } from "../parts/notice.js";
import { discard, pause, resume } from "../parts/rule-changes.js";
import { actionOf } from "../parts/run-details.js";
import { states, verbs } from "../parts/states.js";
import { href } from "../route.js";

const examples = 5;

/**
 * @param {Rule} rule
 * @param {State} [state]
 */
const runsOf = ({ id, db }, state) => href(["runs"], { rule: id, db, state });

/** @param {Rule} rule */
const stateOf = ({ removed, surge, paused }) => (removed ? "removed" : paused ? "paused" : surge ? "holding" : "active");

/**
 * A live page keeps a button that looks the same, so the id says which rule it is for.
 * @param {Session} session
 * @param {Rule} rule
 * @param {string} label
 * @param {(rule: Rule) => Promise<void>} change
 */
function ruleButton(session, rule, label, change, style = "") {
  const button = scopedButton(session, "operate", label, () => change(rule), style);
  button.id = [change.name, label, rule.db, rule.rule].join(":").replaceAll(" ", "-");
  return button;
}

/**
 * @param {Session} session
 * @returns {import("../parts/layout.js").Column<Rule>[]}
 */
const columns = (session) => [
  { title: "State", class: "state", cell: (rule) => badge(stateOf(rule)) },
  {
    title: "Rule",
    class: "lead",
    cell: (rule) => [h("a", { href: runsOf(rule) }, rule.rule), h("small", { class: "muted" }, rule.db)],
  },
  {
    title: "When",
    class: "wide",
    cell: ({ when, every }) => [
      when && h("div", { class: "mono" }, highlight(JSON.stringify(when, null, 1).replace(/\n */g, " "), "json")),
      every && h("small", { class: "muted" }, "At every change"),
    ],
  },
  { title: "Action", class: "action", cell: actionOf },
  {
    title: "Runs",
    class: "tallies",
    cell: (rule) =>
      states.map((state) => {
        const runs = rule.counts?.[state];
        return !!runs && h("a", { class: `key ${toneOf(state)}`, href: runsOf(rule, state) }, `${number(runs)} ${state}`);
      }),
  },
  {
    title: h("span", { class: "unseen" }, "Pause or resume"),
    class: "tools",
    cell: (rule) =>
      !rule.removed && (rule.paused ? ruleButton(session, rule, "Resume", resume) : ruleButton(session, rule, "Pause", pause)),
  },
];

/**
 * Why a rule holds runs, what they would do, and the choice.
 * @param {Rule} rule
 * @param {Visit} visit
 */
async function hold(rule, { session, signal }) {
  /** @type {List<RunSummary>} */
  const { items } = await get(["runs"], { rule: rule.id, db: rule.db, state: "waiting" }, signal);
  const shown = items.filter(({ held }) => held).slice(0, examples);
  const why = rule.removed ? "It is no longer in the configuration. Put it back to run them." : (rule.reason ?? "It is paused.");
  return notice(
    "warn",
    `The rule ${rule.rule} of ${rule.db} holds ${count(rule.held, "run")}`,
    h("p", {}, withCode(sentence(why)), rule.held_since && [" The oldest is from ", time(rule.held_since), "."]),
    shown.length > 0 &&
      h(
        "p",
        {},
        [`Waiting to ${verbs[shown[0].action ?? "command"]} the `, actionOf(shown[0]), ", for "],
        shown.map(({ run, id }, i) => [i > 0 && ", ", h("a", { href: href(["runs", run]) }, shortName(id))]),
        rule.held > shown.length && [
          " and ",
          h("a", { href: runsOf(rule, "waiting") }, `${number(rule.held - shown.length)} more`),
        ],
        ".",
      ),
    h(
      "div",
      { class: "row" },
      !rule.removed && ruleButton(session, rule, `Release ${number(rule.held)}`, resume),
      ruleButton(session, rule, `Discard ${number(rule.held)}`, discard),
    ),
  );
}

/** @param {Visit} visit */
export default async function rulesPage(visit) {
  const [holds, list] = [h("div", { class: "stack slot" }), h("div", { class: "card" })];
  const catchingUp = h("p", { class: "muted" }, "These counts are catching up with a burst of runs.");

  async function update() {
    /** @type {List<Rule> & {counts_stale?: boolean}} */
    const { items, counts_stale } = await get(["rules"], {}, visit.signal);
    const holding = items.filter((rule) => rule.held > 0 && stateOf(rule) !== "active");
    refresh(holds, await Promise.all(holding.map((rule) => hold(rule, visit))));
    const advice = [
      "A rule acts on each document that matches it. Add one to a database's ",
      h("code", {}, "rules"),
      " in couchbell.yaml.",
    ];
    refresh(list, items.length ? table("listing rules", columns(visit.session), items) : empty("No rules yet", advice));
    catchingUp.hidden = !counts_stale;
  }

  await update();
  return [heading(h("h1", {}, "Rules")), live(visit.signal, 4000, update), holds, list, catchingUp];
}
