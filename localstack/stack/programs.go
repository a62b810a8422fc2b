package stack

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"couchbell/localstack/lambda"
	"couchbell/localstack/process"
	"couchbell/shared/poller"
)

const (
	versionsTimeout = time.Minute
	apiTimeout      = 29 * time.Second
)

func (s *Stack) program(name string) string {
	return filepath.Join(s.options.Programs, name, "bootstrap")
}

func (s *Stack) findPrograms() error {
	if s.options.Programs == "" {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return err
		}
		s.options.Programs = filepath.Dir(self)
	}
	for _, name := range []string{"poller", "triggers", "versions", "api"} {
		if _, err := os.Stat(s.program(name)); err != nil {
			return fmt.Errorf("%w; run `make build`, and pass --programs build if this program is elsewhere", err)
		}
	}
	return nil
}

func (s *Stack) spec(name string) process.Spec {
	return process.Spec{Args: []string{s.program(name)}, Env: s.environment(), Output: func(line string) { s.log.write(name, line) }}
}

// startGroup calls start with a context for its goroutines, which Stop ends and then waits for.
// Starting can cut start short, and has no say after that.
func (s *Stack) startGroup(starting context.Context, name string, start func(context.Context, *sync.WaitGroup) error) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(starting))
	defer context.AfterFunc(starting, cancel)()
	var running sync.WaitGroup
	s.onStop(func() {
		cancel()
		running.Wait()
	})
	if err := start(ctx, &running); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	return nil
}

func (s *Stack) function(name string, timeout time.Duration, concurrency int) *lambda.Function {
	return &lambda.Function{Spec: s.spec(name), Timeout: timeout, Concurrency: concurrency, Log: s.log.logger(name)}
}

func (s *Stack) startFunctions(ctx context.Context, client *sqs.Client) (api *lambda.Function, err error) {
	api = s.function("api", apiTimeout, 8)
	pumps := []lambda.Pump{
		{SQS: client, QueueURL: s.Info.Queues.Triggers, Function: s.function("triggers", s.config.Runs.Timeout, 16)},
		{SQS: client, QueueURL: s.Info.Queues.Versions, Function: s.function("versions", versionsTimeout, 1)},
	}
	return api, s.startGroup(ctx, "a function", func(ctx context.Context, running *sync.WaitGroup) error {
		for _, pump := range pumps {
			if err := pump.Function.Start(ctx, running); err != nil {
				return err
			}
			running.Go(func() { pump.Run(ctx) })
		}
		return api.Start(ctx, running)
	})
}

func (s *Stack) startPoller(ctx context.Context) error {
	spec, log := s.spec("poller"), s.log.logger("poller")
	return s.startGroup(ctx, "the poller", func(ctx context.Context, running *sync.WaitGroup) error {
		return process.Launch(ctx, running, log, func(ready func()) error {
			spec.Output = func(line string) {
				s.log.write("poller", strings.ReplaceAll(line, s.configCopy(), cmp.Or(s.options.Config, "the example")))
				if strings.Contains(line, poller.Ready) {
					ready()
				}
			}
			child, err := process.Start(ctx, spec)
			if err != nil {
				return err
			}
			log.Info("started", "pid", child.PID)
			<-child.Done
			return child.Err
		})
	})
}
