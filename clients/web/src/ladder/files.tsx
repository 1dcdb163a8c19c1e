/** Taking a file from the visitor, and giving one. */
import { useEffect, useState } from "preact/hooks";
import { InputError } from "../ui/requests";
import { fileSize, words } from "../words";

interface FilePickerProps {
  label: string;
  accept: string;
  file: File | undefined;
  disabled?: boolean;
  onChoose(file: File): void;
}

/** A place to drop a file on, which also opens the browser's picker. */
export function FilePicker({ label, accept, file, disabled, onChoose }: FilePickerProps) {
  const [isOver, setOver] = useState(false);
  // A file that is dropped beside the target would otherwise replace the page.
  useEffect(() => {
    const listening = new AbortController();
    const ignoreFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") && event.preventDefault();
    addEventListener("dragover", ignoreFiles, { signal: listening.signal });
    addEventListener("drop", ignoreFiles, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  const choose = (files: FileList | null | undefined) => !disabled && files?.[0] && onChoose(files[0]);

  return (
    <label
      class="file-picker"
      data-over={isOver}
      onDragOver={() => setOver(true)}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        choose(event.dataTransfer?.files);
      }}
    >
      <input
        type="file"
        accept={accept}
        aria-label={label}
        disabled={disabled}
        onChange={({ currentTarget }) => {
          choose(currentTarget.files);
          // Choosing the same file again, after editing it, must count as a change.
          currentTarget.value = "";
        }}
      />
      {file ? (
        <b>
          {file.name} · {fileSize(file.size)}
        </b>
      ) : (
        label
      )}
    </label>
  );
}

export async function bytesOf(part: Blob): Promise<Uint8Array> {
  try {
    return new Uint8Array(await part.arrayBuffer());
  } catch {
    throw new InputError(words().ladder.unreadableFile);
  }
}

const DOWNLOAD_KEPT_MS = 60_000;

export function download(name: string, parts: BlobPart[]) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_KEPT_MS);
}

/** Excel reads a CSV file as UTF-8 only if it begins with a byte order mark. */
export function downloadCsv(name: string, csv: string) {
  download(name, [csv.replace(/^\uFEFF?/, "\uFEFF")]);
}
