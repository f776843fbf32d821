/** What the agent sent since the model last spoke. */
export interface Turn {
  protocol: 'anthropic' | 'responses' | 'chat' | 'gemini';
  /** The prompt, notice or tool output, with whatever the agent wraps around it. */
  input: string;
  /** Whether `input` holds the result of a tool call. */
  afterTool: boolean;
}

/** End the turn with some text, or have the agent run a shell command or call another of its tools. */
export type Reply =
  | { text: string }
  | { tool: string; input: object }
  | {
      shell: string;
      /** Asks to leave the agent's own sandbox, where the protocol has a way to. */
      escalates?: boolean;
    };

export type Script = (turn: Turn) => Reply | Promise<Reply>;

export interface Answer {
  contentType: string;
  body: string;
}

/** One request, as a protocol understood it. */
export interface Exchange {
  /** Absent for side requests (titles, routing), which offer no shell and bypass the script. */
  turn: Turn | undefined;
  answer(reply: Reply): Answer;
}

export interface Protocol {
  /** Matches the end of the path, so that a base URL may hold a prefix. */
  path: RegExp;
  read(body: unknown, path: string): Exchange;
}
