// The parts of the terminal UI library that the dashboard uses. The build gives them a file of their own.
// The library's index would also load a Markdown parser, and delay the first paint.
export { Input } from '@earendil-works/pi-tui/dist/components/input.js';
export { parseKey } from '@earendil-works/pi-tui/dist/keys.js';
export { ProcessTerminal } from '@earendil-works/pi-tui/dist/terminal.js';
export { setCapabilities } from '@earendil-works/pi-tui/dist/terminal-image.js';
export type { Component } from '@earendil-works/pi-tui/dist/tui.js';
export { TuiAltScreen } from '@earendil-works/pi-tui/dist/tui-alt-screen.js';
export { truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui/dist/utils.js';
