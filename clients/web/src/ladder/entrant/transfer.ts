/** Sending and fetching a submission in parts. */
import type { Version } from "guandan/v1/ladder_pb";
import { isTemporary, ladders, randomId, withToken } from "../../api/calls";
import { bytesOf } from "../files";

const PART_BYTES = 131_072;

/** A file on its way to the server. After a temporary failure, `submit` goes on from the part that failed. */
export class Submission {
  private uploadId = randomId();
  private partsSent = 0;

  constructor(readonly file: File) {}

  async submit(ladderId: string, token: string, onProgress: (share: number) => void): Promise<Version | undefined> {
    const { file, uploadId } = this;
    const parts = Math.ceil(file.size / PART_BYTES);
    try {
      for (; this.partsSent < parts; this.partsSent++) {
        onProgress(this.partsSent / parts);
        const part = this.partsSent;
        const data = await bytesOf(file.slice(part * PART_BYTES, (part + 1) * PART_BYTES));
        await ladders.uploadPart({ ladderId, uploadId, size: BigInt(file.size), part, data }, withToken(token));
      }
      onProgress(1);
      const request = { ladderId, uploadId, fileName: file.name };
      return (await ladders.submitVersion(request, withToken(token))).version;
    } catch (error) {
      // After a refusal the server may have dropped the parts.
      if (!isTemporary(error)) [this.uploadId, this.partsSent] = [randomId(), 0];
      throw error;
    }
  }
}

export async function fetchVersion(ladderId: string, { entrant, number, size }: Version, token: string | undefined) {
  const parts: BlobPart[] = [];
  for (let part = 0; part * PART_BYTES < size; part++) {
    const { data } = await ladders.downloadPart({ ladderId, entrant, version: number, part }, withToken(token));
    parts.push(data.slice());
  }
  return parts;
}
