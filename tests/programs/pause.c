/* The first process of a pod, which holds its pid namespace open. */
/* Build flags: -static */
#include "steps.h"

int main(void)
{
    checkpoint("ready");
}
