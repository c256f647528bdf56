// Sends a change to leafwatch, and gives what to show while it is on its way or if it fails.

import { useState } from "preact/hooks";
import { apiUrl, request } from "../api/http";
import { Status } from "../ui/blocks";

export function useSend() {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const send = (method: string, path: string, body?: object, done?: () => void) => {
    setState({ busy: true });
    const json = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    request(apiUrl(path), { method, ...json }).then(
      () => {
        setState({});
        done?.();
      },
      (error: Error) => setState({ error: error.message }),
    );
  };
  const failure = (
    <div role="alert">{state.error && <Status tone="critical">That failed: {state.error}</Status>}</div>
  );
  return { send, busy: state.busy, failure };
}
