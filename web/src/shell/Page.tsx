import { useQuery } from "@tanstack/react-query";
import { lazy } from "react";
import { statusQuery } from "../api/queries";
import { useDraft } from "../start/draft";
import { Shell } from "./Shell";

const Start = lazy(() => import("../start/Start"));

/** The workbench or, while there is no study or images are being added, the steps that lead to one. */
export function Page() {
  const { data: hasStudy, isFetched } = useQuery({ ...statusQuery, select: (status) => status.has_study });
  const [{ step }] = useDraft();
  if (hasStudy !== false && !step) return <Shell unseen={!isFetched} />;
  return isFetched && <Start />;
}
