package process

import (
	"context"
	"log/slog"
	"time"

	"couchbell/shared/backoff"
)

// Supervise calls run, which runs a child to its end, again and again until ctx ends.
func Supervise(ctx context.Context, log *slog.Logger, run func() error) {
	for quickDeaths := 1; ; quickDeaths++ {
		started := time.Now()
		err := run()
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > 2*time.Second {
			quickDeaths = 1
		}
		log.Warn("ended; restarting it", "error", err)
		if !backoff.Sleep(ctx, backoff.Delay(quickDeaths, 100*time.Millisecond, 2*time.Second)) {
			return
		}
	}
}
