// The parts of the terminal UI library that the dashboard uses. The build gives them a file of their own.
export {
  type Component,
  Input,
  ProcessTerminal,
  parseKey,
  setCapabilities,
  TuiAltScreen,
  truncateToWidth,
  visibleWidth,
  wrapTextWithAnsi,
} from '@earendil-works/pi-tui';
