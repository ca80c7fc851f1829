/* Draws the live view on ncurses' current screen. */
#pragma once

#include "live/view.h"

/* Once, after the screen is made. */
void screen_prepare(void);
void screen_draw(const struct view *view);
