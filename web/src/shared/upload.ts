import type { Schemas } from "../api/client";

/** A file as the server takes it. */
export function upload(file: File): Promise<Schemas["Upload"]> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: String(reader.result).split("base64,")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
