package lambda

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"couchbell/shared/backoff"
)

const receiveCount = types.MessageSystemAttributeNameApproximateReceiveCount

// Pump is an event source mapping that reports batch item failures.
type Pump struct {
	SQS      *sqs.Client
	QueueURL string
	Function *Function
}

// Run feeds the function until ctx ends, and returns once its invocations have.
func (p Pump) Run(ctx context.Context) {
	var invoking sync.WaitGroup
	defer invoking.Wait()
	capacity := make(chan struct{}, p.Function.Concurrency)
	for ctx.Err() == nil {
		capacity <- struct{}{}
		messages := p.receive(ctx)
		invoking.Go(func() {
			if len(messages) > 0 {
				p.deliver(ctx, messages)
			}
			<-capacity
		})
	}
}

func (p Pump) receive(ctx context.Context) []types.Message {
	// kumo wakes a long poll for a send but not for a message that becomes visible again, so polls are short.
	// A poll is never abandoned, as the messages that it took would stay hidden.
	pollCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	reply, err := p.SQS.ReceiveMessage(pollCtx, &sqs.ReceiveMessageInput{
		QueueUrl: &p.QueueURL, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, MessageSystemAttributeNames: []types.MessageSystemAttributeName{receiveCount},
	})
	if err != nil {
		p.Function.Log.Warn("cannot receive from the queue", "error", err)
		backoff.Sleep(ctx, 2*time.Second)
		return nil
	}
	return reply.Messages
}

func (p Pump) deliver(ctx context.Context, messages []types.Message) {
	var event events.SQSEvent
	for _, message := range messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: aws.ToString(message.MessageId), ReceiptHandle: aws.ToString(message.ReceiptHandle),
			Body: aws.ToString(message.Body), Attributes: message.Attributes, EventSource: "aws:sqs",
		})
	}
	var response events.SQSEventResponse
	invokeErr := p.Function.Invoke(ctx, event, &response)
	if invokeErr != nil && ctx.Err() == nil {
		p.Function.Log.Warn("a batch will be delivered again", "error", invokeErr)
	}

	settleCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, record := range event.Records {
		var err error
		if invokeErr == nil && !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: record.MessageId}) {
			_, err = p.SQS.DeleteMessage(settleCtx, &sqs.DeleteMessageInput{QueueUrl: &p.QueueURL, ReceiptHandle: &record.ReceiptHandle})
		} else {
			// AWS would wait out the whole visibility timeout, which is a long time to sit at a terminal.
			failures, _ := strconv.Atoi(record.Attributes[string(receiveCount)])
			wait := backoff.Delay(failures, time.Second, 15*time.Second)
			_, err = p.SQS.ChangeMessageVisibility(settleCtx, &sqs.ChangeMessageVisibilityInput{
				QueueUrl: &p.QueueURL, ReceiptHandle: &record.ReceiptHandle, VisibilityTimeout: int32(wait.Seconds()),
			})
		}
		if err != nil {
			p.Function.Log.Warn("a message will be delivered again", "error", err)
		}
	}
}
