const CODES = { bold: 1, faint: 2, inverse: 7, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof CODES;
export type Paint = (style: Style | undefined, text: string) => string;

export function painter(hasColour: boolean): Paint {
  return (style, text) => (hasColour && style ? `\x1b[${CODES[style]}m${text}\x1b[m` : text);
}
