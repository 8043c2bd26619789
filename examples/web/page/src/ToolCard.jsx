import { getToolName } from "ai";
import { Package, Undo2 } from "lucide-react";

const money = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" }).format;

export function ToolCard({ part, isLive, chat }) {
  const { input, output, state } = part;
  const isRefund = getToolName(part) === "refund";
  const Icon = isRefund ? Undo2 : Package;
  const decide = (approved) => chat.decide({ id: part.approval.id, approved });

  const [badge, detail] = {
    "approval-requested": ["Needs approval", "The money goes back to the card that you paid with."],
    "output-available": isRefund
      ? ["Refunded", output]
      : [output?.status, `${output?.item} · ${money(output?.euros)}`],
    "output-denied": ["Declined", "Nothing was refunded."],
    "output-error": part.errorText?.startsWith("[interrupted]")
      ? ["Interrupted", "We did not get a confirmation."]
      : ["Failed", part.errorText],
  }[state] ?? [isLive ? "Working…" : "No result yet"];

  return (
    <section className="card" data-state={state}>
      <Icon size={20} aria-hidden />
      <div>
        <h3>
          {isRefund ? `Refund ${money(input?.euros)} on order ${input?.number}` : `Order ${input?.number}`}
        </h3>
        {detail && <p>{detail}</p>}
      </div>
      <span className="badge">{badge}</span>
      {state === "approval-requested" && (
        <fieldset disabled={chat.isBusy}>
          <button onClick={() => decide(false)}>Decline</button>
          <button className="primary" onClick={() => decide(true)}>
            Approve refund
          </button>
        </fieldset>
      )}
    </section>
  );
}
