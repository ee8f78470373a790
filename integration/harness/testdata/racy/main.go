// Racy has a data race, and then waits to be killed.
package main

import (
	"fmt"
	"time"
)

func main() {
	shared, done := 0, make(chan struct{})
	go func() {
		shared++
		close(done)
	}()
	shared++
	<-done
	fmt.Println("raced to", shared)
	time.Sleep(time.Hour)
}
