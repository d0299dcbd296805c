terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

variable "endpoint" {}
variable "pools" {}
variable "team" {}

provider "google" {
  project                   = "demo-project"
  access_token              = "bench"
  container_custom_endpoint = "${var.endpoint}/v1/"
  compute_custom_endpoint   = "${var.endpoint}/compute/v1/"
}

resource "google_container_node_pool" "pool" {
  count      = var.pools
  name       = "pool-${count.index}"
  cluster    = "demo"
  location   = "us-central1-a"
  node_count = 1
  node_config {
    machine_type = "e2-medium"
    labels       = { team = var.team }
    tags         = ["team-${var.team}"]
    taint {
      key    = "team"
      value  = var.team
      effect = "NO_SCHEDULE"
    }
  }
}
