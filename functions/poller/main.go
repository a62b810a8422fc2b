// The poller relays CouchDB's changes, and the ledger's due runs, into SQS.
package main

import (
	"context"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"couchbell/shared/poller"
	"couchbell/shared/program"
	"couchbell/shared/queue"
	"couchbell/shared/relay"
	"couchbell/shared/stores"
)

func main() { program.Main(run) }

func run(ctx context.Context, settings program.Settings) error {
	triggersURL, err := program.Require("COUCHBELL_TRIGGERS_QUEUE")
	if err != nil {
		return err
	}
	versionsURL, err := program.Require("COUCHBELL_VERSIONS_QUEUE")
	if err != nil {
		return err
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	client, own := sqs.NewFromConfig(aws), stores.Open(settings.CouchDB.WithSilence(relay.Silence), settings.Config)
	p := poller.Poller{
		Config:   settings.Config,
		Stores:   own,
		Triggers: queue.NewSender(client, triggersURL, own.State),
		Versions: queue.NewSender(client, versionsURL, own.State),
	}
	return p.Run(ctx)
}
