import { notifications } from "@mantine/notifications";
import { api } from "../api/client";
import { edit, queryClient, statusQuery } from "../api/queries";

/** Undo or redo the author's latest edit, and say which that was. */
export async function reverse(direction: "undo" | "redo"): Promise<void> {
  const possible = (await queryClient.ensureQueryData(statusQuery))[direction];
  if (!possible) return void notifications.show({ id: direction, message: `There is nothing to ${direction}.` });
  const done = await edit(api.POST(`/api/${direction}`));
  if (done) notifications.show({ message: `${direction === "undo" ? "Undid" : "Redid"} ${done.data}.` });
}
