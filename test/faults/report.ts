// What the scripts in this directory print.

export interface Tally {
  /** Faults that hit. A kill that came after its target had ended does not count. */
  faults: number;
  failures: string[];
}

export class Report {
  private readonly unit: string;
  private faults = 0;
  private failures = 0;

  constructor(unit: string) {
    this.unit = unit;
  }

  async add(title: string, run: () => Promise<Tally>): Promise<void> {
    const began = performance.now();
    const { faults, failures } = await run();
    for (const failure of failures) console.log(failure);
    const seconds = Math.round((performance.now() - began) / 1000);
    console.log(`${title}: ${faults} ${this.unit}, ${failures.length} failures, ${seconds} s`);
    this.faults += faults;
    this.failures += failures.length;
  }

  /** Fails the script on any failure, or with fewer faults than `wanted`. */
  end(wanted: number): void {
    console.log(`In all: ${this.faults} ${this.unit}, ${this.failures} failures`);
    process.exitCode = this.failures === 0 && this.faults >= wanted ? 0 : 1;
  }
}
