// The api function serves the HTTP API behind API Gateway.
package main

import (
	"context"
	"os"

	"couchbell/shared/gateway"
	"couchbell/shared/httpapi"
	"couchbell/shared/program"
	"couchbell/shared/stores"
)

func main() { program.Main(run) }

func run(ctx context.Context, settings program.Settings) error {
	own := stores.Open(settings.CouchDB, settings.Config)
	api := httpapi.New(settings.Config, os.Getenv("COUCHBELL_API_TOKEN"), own.Registry)
	return program.ServeLambda(ctx, gateway.Handler(api))
}
