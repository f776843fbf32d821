# Becomes the program in its arguments, on a terminal at which someone answers yes to each question.
# The program keeps this process's id, so that a kill hits it. What it prints comes out on stderr.
import os
import sys

keyboard, terminal = os.openpty()
if os.fork() == 0:
    os.close(terminal)
    try:
        while text := os.read(keyboard, 65536):
            os.write(2, text)
            if b'[y/' in text:
                os.write(keyboard, b'y\n')
    except OSError:
        pass  # The program has closed the terminal.
    os._exit(0)
for descriptor in range(3):
    os.dup2(terminal, descriptor)
os.execvp(sys.argv[1], sys.argv[1:])
