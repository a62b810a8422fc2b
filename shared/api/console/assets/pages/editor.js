// Writes a template's next version, or its first, beside a live preview.

import { get, hasStatus, highestVersion, isTransient, unlessMissing } from "../api.js";
import { fill, h } from "../dom.js";
import { samples } from "../drafts.js";
import { live } from "../live.js";
import { contentFields } from "../parts/content-fields.js";
import { confirmThen, deliberateSubmit, field, form } from "../parts/controls.js";
import { diffView } from "../parts/diff.js";
import { heading, parentLink } from "../parts/layout.js";
import { failure, notice, toast } from "../parts/notice.js";
import { OpenDraft } from "../parts/open-draft.js";
import { preview } from "../parts/preview.js";
import { confirmPublishing } from "../parts/publishing.js";
import { originalOf, originalSource } from "../parts/translations.js";
import { go, href } from "../route.js";

/** @param {Visit} visit */
export default async function editorPage(visit) {
  const { name, session, signal } = visit;
  const original = await originalOf(name, signal);
  const draft = await OpenDraft.open(name, original, signal);
  const fields = contentFields(draft.value.content, session);
  const nameInput = h("input", {
    id: "name",
    value: draft.value.name,
    required: true,
    maxlength: 128,
    pattern: "[a-z0-9_.\\-]*[a-z0-9_\\-][a-z0-9_.\\-]*",
    autocapitalize: "off",
    autocomplete: "off",
  });
  const message = h("input", { id: "message", value: draft.value.message, autocomplete: "off" });
  const rendered = preview(visit, () => ({ name: nameInput.value, ...fields.read() }), fields);
  const origin = h(
    "span",
    { class: "muted" },
    draft.value.base > 0 ? `from version ${draft.value.base}` : name && "not published yet",
  );
  const trouble = h("div", { class: "slot" });
  const rival = h("div", { class: "slot", tabindex: -1 });
  let rivalShown = 0;
  let isPublishing = false;

  function keepDraft() {
    if (!draft.change({ name: nameInput.value, content: fields.read(), message: message.value }))
      fill(trouble, notice("warn", "The browser has no room to keep this draft. Publish it before you close the tab."));
  }

  function discard() {
    confirmThen("Discard your draft?", h("p", {}, "What you have not published will be lost."), "Discard", async () => {
      draft.discard();
      if (!name) samples.delete(name);
      go();
    });
  }

  /** @param {number} [overVersion] is a rival's. */
  async function publish(overVersion) {
    if (isPublishing) return;
    isPublishing = true;
    fill(trouble);
    try {
      const earlier = await draft.findOut();
      if (earlier) return showOutcome(earlier);
      const publication = {
        name: nameInput.value,
        ifVersion: overVersion ?? draft.value.base,
        content: fields.read(),
        message: message.value,
      };
      if (await confirmPublishing(publication)) showOutcome(await draft.publish(publication));
    } catch (error) {
      await explain(error);
    } finally {
      isPublishing = false;
    }
  }

  /** @param {Outcome} outcome */
  function showOutcome({ name: published, version, isNew, typedSince }) {
    const result = isNew ? `Published version ${version}.` : `Nothing changed, so version ${version} is still the latest.`;
    toast(typedSince ? `${result} What you typed meanwhile is still a draft.` : result);
    if (signal.aborted) return;
    if (!typedSince) return go(href(["templates", published]));
    if (!name) return go(href(["templates", published, "edit"]));
    message.value = draft.value.message;
    fill(origin, `from version ${version}`);
    fill(rival);
    fill(trouble, notice("plain", "", `Version ${version} is published, without what you typed meanwhile.`));
  }

  /** @param {unknown} error */
  async function explain(error) {
    if (isTransient(error) && draft.value.sent) {
      const advice = h("p", {}, "Couchbell did not confirm it. Your draft is kept, and this page is finding out.");
      return fill(trouble, notice("warn", "This may or may not have been published", advice));
    }
    if (!hasStatus(error, 412)) return fill(trouble, failure(error, "Not published", fields.showFault(error, nameInput.value)));
    const cause = name
      ? "Someone else has published meanwhile."
      : `There is a template called ${nameInput.value} already. Choose another name, or edit that one.`;
    fill(trouble, failure(cause, "Not published"));
    await lookForRival();
    rival.focus();
  }

  async function lookForRival() {
    if (!name) return;
    const { base, sent } = draft.value;
    const { version, message: theirMessage } = (await highestVersion(name, signal).catch(unlessMissing)) ?? {};
    if (!version || version === base || version === rivalShown) return;
    const diff = await get(["templates", name, "diff"], { from: (base < version && base) || null, to: version }, signal);
    // The operator may have published while these answers were on their way, and is not their own rival.
    if (base !== draft.value.base || sent !== draft.value.sent) return;
    rivalShown = version;
    fill(
      rival,
      rivalNotice(version, theirMessage, diff, () => publish(version), discard),
    );
  }

  async function update() {
    if (isPublishing) return;
    const outcome = await draft.findOut();
    if (outcome) return showOutcome(outcome);
    if (draft.value.sent)
      fill(
        trouble,
        notice("warn", "Not published so far", h("p", {}, "Couchbell does not have this version. It is safe to publish again.")),
      );
    await lookForRival();
  }

  // The editor before this one may still be on show, and what is typed there from now on would be lost. Failures show at the next update.
  if (draft.wasKept) update().catch(() => {});
  if (original) rendered.element.prepend(originalSource(original, signal));
  const mayPublish = session.scopes.includes("publish");
  return [
    heading([
      parentLink("Templates"),
      h("h1", {}, name ? ["Edit ", h("a", { href: href(["templates", name]) }, name)] : "New template"),
      origin,
    ]),
    !mayPublish &&
      notice("warn", "This token cannot publish", h("p", {}, "You can edit and preview. Publishing needs the scope publish.")),
    draft.wasKept &&
      h(
        "div",
        { class: "notice plain row between" },
        "This is the draft that you left unpublished.",
        h("button", { onclick: discard }, "Discard it"),
      ),
    live(signal, 4000, update),
    rival,
    h(
      "div",
      { class: "halves editor" },
      form(
        { class: "card", oninput: keepDraft },
        () => publish(),
        h(
          "div",
          { class: "stack padded", oninput: rendered.update },
          !name && field("Name", nameInput, "lower-case letters, digits, dots, dashes and underscores"),
          fields.elements,
        ),
        h(
          "footer",
          { class: "stack padded" },
          trouble,
          h(
            "div",
            { class: "row bottom" },
            field("Message", message, "why this version"),
            deliberateSubmit("Publish", !mayPublish),
          ),
        ),
      ),
      rendered.element,
    ),
  ];
}

/**
 * @param {number} version
 * @param {string | undefined} message
 * @param {string} diff
 * @param {() => void} publishOver
 * @param {() => void} discard
 */
function rivalNotice(version, message, diff, publishOver, discard) {
  return notice(
    "warn",
    `Someone published version ${version} while you were editing`,
    h(
      "p",
      {},
      message && `“${message}”. `,
      "Your draft is not published, and lacks the changes below. Copy in those that should stay.",
    ),
    h("div", { class: "card" }, diffView(diff)),
    h(
      "div",
      { class: "row" },
      h("button", { onclick: publishOver }, `Publish mine over version ${version}`),
      h("button", { onclick: discard }, "Discard mine"),
    ),
  );
}
