// A static Go program, which has no malloc.
package main

import "os"

var kept []byte

//go:noinline
func get(size int) []byte { return make([]byte, size) }

func main() {
	for {
		os.Stdout.WriteString("ready\n")
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return
		}
		kept = get(1 << 20)
	}
}
