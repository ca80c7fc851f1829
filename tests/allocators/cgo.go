// A Go program that calls malloc through cgo.
package main

/*
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void from_c(void) { kept = malloc(1001); }
*/
import "C"

import "os"

func checkpoint(name string) {
	os.Stdout.WriteString(name + "\n")
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		os.Exit(0)
	}
}

func main() {
	checkpoint("ready")
	for i := 0; i < 100; i++ {
		C.from_c()
	}
	checkpoint("done")
}
