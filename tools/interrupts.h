/* Removes unfinished files when a signal, such as Ctrl-C's, ends the program. */
#ifndef INTERRUPTS_H
#define INTERRUPTS_H

/* Call it before making the file. The path is borrowed until interrupts_forget. There is room for
 * two at a time: the solution and the trace. */
void interrupts_remove(const char *path);
void interrupts_forget(const char *path);

#endif
