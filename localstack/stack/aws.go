package stack

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/sivchari/kumo"

	"couchbell/shared/couch"
)

const (
	region   = "us-east-1"
	dummyKey = "test"
)

// SQS returns a client for an emulator. It is built by hand, as the SDK's loader would read real credentials.
func SQS(endpoint string) *sqs.Client {
	return sqs.New(sqs.Options{BaseEndpoint: &endpoint, Region: region, Credentials: credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, "")})
}

func (s *Stack) startAWS(ctx context.Context) (*sqs.Client, error) {
	embedded := s.options.AWSEndpoint == ""
	if s.Info.AWSEndpoint = s.options.AWSEndpoint; embedded {
		emulator := kumo.NewServer()
		s.onStop(emulator.Close)
		s.Info.AWSEndpoint = emulator.URL
	}
	client := SQS(s.Info.AWSEndpoint)

	queues := &s.Info.Queues
	for name, into := range map[string]*string{"triggers": &queues.Triggers, "versions": &queues.Versions, "mailevents": &queues.MailEvents} {
		// Stacks that share an emulator must not share queues.
		name = "couchbell-" + couch.Digest(s.options.Dir)[:8] + "-" + name
		created, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name})
		if err == nil {
			hidden := strconv.Itoa(int(max(s.config.Runs.Timeout, versionsTimeout).Seconds()) + 10)
			_, err = client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: created.QueueUrl, Attributes: map[string]string{"VisibilityTimeout": hidden}})
		}
		if err != nil {
			return nil, fmt.Errorf("create the queue %s at %s: %w", name, s.Info.AWSEndpoint, err)
		}
		*into = *created.QueueUrl
		// kumo names port 4566 wherever it listens.
		if address, err := url.Parse(*into); err == nil && embedded {
			*into = s.Info.AWSEndpoint + address.Path
		}
	}
	return client, nil
}

// environment is the user's own, which may hold webhooks' secrets, without anything that could reach real AWS.
func (s *Stack) environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AWS_") })
	return append(inherited,
		"AWS_ACCESS_KEY_ID="+dummyKey,
		"AWS_SECRET_ACCESS_KEY="+dummyKey,
		"AWS_REGION="+region,
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL="+s.Info.AWSEndpoint,
		"AWS_ENDPOINT_URL_SESV2="+cmp.Or(s.options.SESEndpoint, s.Info.AWSEndpoint),
		"COUCHDB_URL="+s.Info.CouchDBURL,
		"COUCHBELL_CONFIG="+s.configCopy(),
		"COUCHBELL_TRIGGERS_QUEUE="+s.Info.Queues.Triggers,
		"COUCHBELL_VERSIONS_QUEUE="+s.Info.Queues.Versions,
		"COUCHBELL_API_TOKEN="+s.Info.APIToken,
	)
}
