/* Pins, proves and kills one pane: client SOCKET PANE */
#include <stdio.h>

#include "paneproof.h"

int main(int argc, char **argv) {
    paneproof_tmux *tmux;
    paneproof_pin *pin;

    if (argc != 3 || paneproof_open(argv[1], 30, &tmux) != PANEPROOF_OK)
        return 2;
    if (paneproof_pin_pane(tmux, argv[2], &pin) != PANEPROOF_OK) {
        fprintf(stderr, "%s\n", paneproof_message());
        return 1;
    }
    printf("%s %s\n", paneproof_version(), paneproof_pin_text(pin));
    if (paneproof_kill(tmux, pin, NULL, 0, true, 2) == PANEPROOF_OK)
        puts(paneproof_reason());
    if (paneproof_prove(tmux, pin) == PANEPROOF_GONE)
        puts(paneproof_reason());
    paneproof_pin_free(pin);
    paneproof_close(tmux);
    return 0;
}
