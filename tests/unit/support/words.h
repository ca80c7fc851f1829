/* Assertions on text, which show the text when they fail. */
#pragma once

void assert_says(const char *text, const char *part);
void assert_never_says(const char *text, const char *part);
