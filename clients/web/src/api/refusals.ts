import { Code, ConnectError } from "@connectrpc/connect";
import { ErrorReason, RefusalSchema } from "guandan/v1/errors_pb";

/** Why a call failed. One that never reached the server counts as UNAVAILABLE. */
export function reasonOf(error: unknown): ErrorReason {
  const failure = ConnectError.from(error);
  const [refusal] = failure.findDetails(RefusalSchema);
  if (refusal) return refusal.reason;
  // A failure of the browser's own, such as a cut connection, has a cause. One that a proxy sent has none.
  if ([Code.Internal, Code.Unknown].includes(failure.code) && !failure.cause) return ErrorReason.INTERNAL;
  return failure.code === Code.Unimplemented ? ErrorReason.NOT_FOUND : ErrorReason.UNAVAILABLE;
}
