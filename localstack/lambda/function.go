// Package lambda stands in for the parts of AWS that emulators do not run faithfully: Lambda's Runtime API,
// the event source mapping from SQS, and API Gateway. The programs behind them are the ones that are deployed.
package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"couchbell/localstack/process"
)

// maxPayload is Lambda's limit, both ways.
const maxPayload = 6 << 20

var errTooLarge = errors.New("the request is too large: Lambda's limit is 6 MB, once encoded")

// Function is a pool of processes. Like Lambda it gives each one invocation at a time, and adds more when all are busy.
type Function struct {
	Spec        process.Spec
	Timeout     time.Duration
	Concurrency int
	Log         *slog.Logger

	invocations chan invocation
	wantMore    chan struct{}
}

type invocation struct {
	payload []byte
	result  chan<- result
}

type result struct {
	payload []byte
	err     error
}

// Start returns once the first process has attached, and keeps processes running until ctx ends.
// Running is done once all of them have ended.
func (f *Function) Start(ctx context.Context, running *sync.WaitGroup) error {
	f.invocations, f.wantMore = make(chan invocation), make(chan struct{})
	if err := f.addInstance(ctx, running); err != nil {
		return err
	}
	running.Go(func() {
		for range f.Concurrency - 1 {
			select {
			case <-f.wantMore:
				_ = f.addInstance(ctx, running) // Its supervisor logs the fault and tries again.
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

func (f *Function) addInstance(ctx context.Context, running *sync.WaitGroup) error {
	return process.Launch(ctx, running, f.Log, func(attached func()) error { return f.runInstance(ctx, attached) })
}

// Invoke sends an event and decodes the response.
func (f *Function) Invoke(ctx context.Context, event, response any) error {
	payload, err := json.Marshal(event)
	if err != nil {
		return err
	}
	if len(payload) > maxPayload {
		return errTooLarge
	}
	results := make(chan result, 1)
	patience := time.NewTicker(50 * time.Millisecond)
	defer patience.Stop()
	for {
		select {
		case f.invocations <- invocation{payload: payload, result: results}:
			outcome := <-results
			if outcome.err != nil {
				return outcome.err
			}
			return json.Unmarshal(outcome.payload, response)
		case <-patience.C:
			select {
			case f.wantMore <- struct{}{}:
			default:
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
