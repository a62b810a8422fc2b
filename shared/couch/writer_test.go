package couch_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
)

func TestABatchLastsUntilAllItsCallersHaveGivenUp(t *testing.T) {
	const requestTakes = time.Minute
	for name, test := range map[string]struct {
		patience []time.Duration
		took     time.Duration
		err      error
	}{
		"the first has given up before it is sent": {[]time.Duration{0, time.Hour}, requestTakes, nil},
		"all but one give up on the way":           {[]time.Duration{time.Second, time.Hour, 2 * time.Second}, requestTakes, nil},
		"all give up on the way":                   {[]time.Duration{time.Second, 3 * time.Second, 2 * time.Second}, 3 * time.Second, context.DeadlineExceeded},
		"all have given up before it is sent":      {[]time.Duration{0, 0}, 0, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				batcher := couch.NewBatcher(func(ctx context.Context, items []int) []error {
					select {
					case <-ctx.Done():
					case <-time.After(requestTakes):
					}
					return slices.Repeat([]error{context.Cause(ctx)}, len(items))
				})
				batcher.Linger = time.Second
				batcher.Expect(len(test.patience))
				began, results := time.Now(), make(chan error, len(test.patience))
				for i, patience := range test.patience {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					t.Cleanup(cancel)
					go func() { results <- batcher.Submit(ctx, i) }()
					synctest.Wait()
				}
				for range test.patience {
					require.ErrorIs(t, <-results, test.err)
				}
				require.Equal(t, test.took, time.Since(began))
			})
		})
	}
}
