// Saves rows as a CSV file.

export type Value = string | number | Date | null | undefined;

function field(value: Value): string {
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet would run text that begins like a formula.
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

export function downloadCsv(name: string, rows: Value[][]): void {
  // The byte-order mark makes Excel read UTF-8.
  const lines = ["\ufeff", ...rows.map((row) => `${row.map(field).join()}\r\n`)];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = `leafwatch-${name.toLowerCase().replace(/\W+/g, "-")}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
