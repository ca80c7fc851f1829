// Fills Go's own heap, which no probe in malloc can see.
package main

import (
	"fmt"
	"os"
	"runtime"
)

func checkpoint(name string) {
	fmt.Printf("%s pid=%d\n", name, os.Getpid())
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		os.Exit(0)
	}
}

//go:noinline
func hoard(size int) []byte {
	block := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		block[i] = 1
	}
	return block
}

func main() {
	checkpoint("ready")
	block := hoard(128 << 20)
	checkpoint("done")
	runtime.KeepAlive(block)
}
