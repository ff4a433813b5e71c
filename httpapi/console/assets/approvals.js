// Calls that wait for a person.
import { news, NoAnswer, Refusal, request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { scriptBlock } from "./editor.js";
import { time, userName } from "./format.js";
import { jsonBlock } from "./json.js";
import { act, badge, button, card, empty, field, heading, link, notice, poll, toneOf } from "./ui.js";

/** @param {{run?: string, pages?: number, signal?: AbortSignal}} wanted */
export async function pendingApprovals({ run, pages = 1, signal }) {
  /** @type {Approval[]} */
  const approvals = [];
  let cursor = "";
  do {
    const query = new URLSearchParams({ ...(run && { run }), ...(cursor && { cursor }) });
    const page = await request("GET", `approvals?${query}`, { signal });
    approvals.push(...(page.approvals ?? []));
    cursor = page.next_cursor;
  } while (cursor && --pages > 0);
  return { approvals, more: Boolean(cursor) };
}

/**
 * People may choose their own name, so the user is always shown too.
 * @param {string} user
 * @param {string} [name]
 * @param {string} [email]
 */
const person = (user, name, email) => {
  const [first, ...rest] = new Set([name, email, userName(user)].filter(Boolean));
  return [
    h("strong", {}, h("bdi", {}, visible(first ?? ""))),
    rest.length > 0 && h("span", {}, " (", h("bdi", {}, visible(rest.join(", "))), ")"),
  ];
};

/** @param {string} id */
const pathOf = (id) => `approvals/${encodeURIComponent(id)}`;

/**
 * Asks for an approval as it is now. The server forgets it with its run, however it was decided, and its status is
 * then "ended".
 * @param {Approval} approval
 * @returns {Promise<Approval>}
 */
const current = (approval) => request("GET", pathOf(approval.id)).catch((error) => {
  if (!(error instanceof Refusal && error.status === 404)) throw error;
  return { ...approval, status: "ended" };
});

/**
 * @param {Approval} approval One that is no longer pending.
 * @param {boolean} isOwn The decision was made on this card.
 */
function outcomeOf({ status, scope, decided_by = "", decided_by_name, reason }, isOwn) {
  if (status === "expired") return ["Expired. Nobody decided in time, and the call was not sent."];
  if (status === "ended") return ["No longer waiting. Its run has ended, and Runs shows whether the call was sent."];
  return [
    status.replace(/^./, (first) => first.toUpperCase()), scope === "run" && " for the rest of the run",
    ...(isOwn ? [] : [" by ", ...person(decided_by, decided_by_name)]),
    reason ? visible(`: ${reason}`) : ".",
  ];
}

/**
 * The server's sentence names each rule, its message, and where the labels that it looks for were seen.
 * @param {Approval} approval
 */
const cause = ({ rule, why }) => h("div", { class: "part cause" },
  h("h3", {}, "Why it was held", rule && ": ", rule && h("code", {}, visible(rule))),
  h("p", {}, visible(why?.replace(/^rule/, "Rule") ?? "The caller's roles require approval for this tool.")),
);

/**
 * `close` is for a call that seems to wait no more: it shows what became of it, and gives that status.
 * @param {Approval} approval
 * @param {(status: string) => unknown} [decided] Told of a decision that was made on this card.
 */
export function approvalCard(approval, decided) {
  const { id, tool, via, arguments: args, pinned, run, script, input, created_at, expires_at } = approval;
  const reason = h("input", { maxlength: "500", autocomplete: "off" });
  const state = h("span", {}, h("small", {}, "Expires ", time(expires_at)));
  const footer = h("div", { class: "part actions", tabindex: "-1" });
  let status = "pending";

  /** @param {Approval} now */
  function show(now, isOwn = false) {
    if (status !== "pending" || now.status === "pending") return;
    status = now.status;
    reason.disabled = true;
    // The cards below stay where they are.
    footer.style.minHeight = `${footer.offsetHeight}px`;
    footer.classList.add("outcome");
    fill(footer, notice(toneOf(status), h("span", {}, outcomeOf(now, isOwn))));
    fill(state, badge(status));
  }

  /** @param {{decision: string, scope?: string}} choice */
  async function decide(choice) {
    try {
      show(await request("POST", pathOf(id), { body: { ...choice, reason: reason.value } }), true);
    } catch (error) {
      await current(approval).then(show, () => {});
      if (!(error instanceof NoAnswer)) throw error;
      if (status === "pending") throw new NoAnswer(`${error.message} Your decision may not have arrived.`);
    } finally {
      news.dispatchEvent(new Event("approvals"));
    }
    footer.focus({ preventScroll: true });
    decided?.(status);
  }

  /**
   * @param {string} label
   * @param {{decision: string, scope?: string}} choice
   * @param {string} [kind]
   */
  const offer = (label, choice, kind) => button(label, () => act(element, () => decide(choice)), kind);
  fill(footer, approval.can_decide ? [
    offer("Approve", { decision: "approve" }, "primary"),
    offer("Deny", { decision: "deny" }, "danger"),
    offer("Approve this tool for the whole run", { decision: "approve", scope: "run" }),
  ] : [
    h("small", {}, "An approver must decide on this call."),
    approval.can_withdraw && offer("Withdraw", { decision: "withdraw" }),
  ]);
  show(approval);

  const element = card([h("code", {}, visible(tool)), via && h("small", {}, visible(`called by ${via}`))], state,
    h("p", { class: "part" }, h("small", {}, person(approval.user, approval.user_name, approval.user_email),
      " asked ", time(created_at), ` in ${run}`)),
    cause(approval),
    jsonBlock(args),
    pinned && h("p", { class: "part" }, h("small", {}, visible(`Set by the operator: ${pinned.join(", ")}`))),
    script && h("details", { class: "part" }, h("summary", {}, "The script that makes this call"), scriptBlock(script)),
    input && h("details", { class: "part" }, h("summary", {}, "The script's input"), jsonBlock(input)),
    (approval.can_decide || approval.can_withdraw) && h("div", { class: "part" }, field("Reason (optional)", reason)),
    footer,
  );
  element.classList.add("approval");

  async function close() {
    if (status === "pending" && element.ariaBusy !== "true") show(await current(approval));
    return status;
  }
  return { element, close };
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
function oneApproval(id, signal) {
  const slot = h("div");
  /** @type {ReturnType<typeof approvalCard> | undefined} */
  let shown;
  const { status } = poll(5, signal, async () => {
    if (shown) return shown.close();
    shown = approvalCard(await request("GET", pathOf(id), { signal }));
    return fill(slot, shown.element);
  });
  return [heading("Approval", h("a", { href: link("approvals") }, "All approvals")), status, slot];
}

/** @param {Visit} visit */
export function approvalsView({ id: linked, query, signal }) {
  if (linked) return oneApproval(linked, signal);
  const run = query.get("run") ?? "";
  const list = h("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof approvalCard>>} */
  const cards = new Map();
  let pages = 1;
  const showMore = h("div", { hidden: true }, button("Show more", () => (pages++, refresh())));
  const nothing = h("div", { class: "card", hidden: true },
    empty("Nothing is waiting", "A call that needs approval pauses its run and appears here."));

  // Cards are only added, at the end, so that no other call's button moves under the pointer.
  const { status, refresh } = poll(5, signal, async () => {
    const { approvals: pending, more } = await pendingApprovals({ run, pages, signal });
    for (const approval of pending.filter(({ id }) => !cards.has(id))) {
      const shown = approvalCard(approval);
      cards.set(approval.id, shown);
      list.append(shown.element);
    }
    showMore.hidden = !more;
    nothing.hidden = cards.size > 0;
    list.hidden = cards.size === 0;
    const waiting = new Set(pending.map(({ id }) => id));
    for (const [id, shown] of cards) if (!waiting.has(id)) await shown.close();
  });
  const lead = run
    ? [visible(`Only the calls of ${run}. `), h("a", { href: link("approvals") }, "All approvals")]
    : "Each call is shown with the arguments that will be sent. After your decision, the run's owner continues it.";
  return [heading("Approvals", lead), status, nothing, list, showMore];
}
