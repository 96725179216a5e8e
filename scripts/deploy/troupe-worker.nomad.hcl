# Workers on Nomad, on clients that have troupe installed and raw_exec enabled.
#
#   nomad var put nomad/jobs/troupe-worker key=@worker.key ANTHROPIC_API_KEY=...
#   nomad job run -var broker=tcp://HOST:7100 -var workspace=/srv/project troupe-worker.nomad.hcl
#   nomad job scale troupe-worker 4
#
# raw_exec runs tasks as the Nomad client's own user. If that is root, give -var user=NAME.
# scripts/test-nomad runs this file.

variable "broker" {
  type        = string
  description = "The brokers' addresses, with commas between them"
}

variable "workspace" {
  type        = string
  description = "A directory on each client"
}

variable "program" {
  type    = string
  default = "/usr/local/bin/troupe"
}

variable "slots" {
  type    = number
  default = 64
}

variable "user" {
  type    = string
  default = ""
}

job "troupe-worker" {
  group "workers" {
    count = 1

    task "worker" {
      driver = "raw_exec"
      user   = var.user

      config {
        command = var.program
        args = [
          "worker",
          "--broker", var.broker,
          "--key", "${NOMAD_SECRETS_DIR}/worker.key",
          "--name", "nomad-${NOMAD_SHORT_ALLOC_ID}",
          "--workspace", var.workspace,
          "--slots", "${var.slots}",
        ]
      }

      env {
        TROUPE_HOME = "${NOMAD_TASK_DIR}/state"
      }

      template {
        destination = "secrets/worker.key"
        data        = "{{ with nomadVar \"nomad/jobs/troupe-worker\" }}{{ .key }}{{ end }}"
      }

      # Every other item of the variable is a provider's key.
      template {
        destination = "secrets/providers.env"
        env         = true
        data        = <<-END
          {{ with nomadVar "nomad/jobs/troupe-worker" }}{{ range .Tuples }}{{ if ne .K "key" }}
          {{ .K }}={{ .V | toJSON }}
          {{ end }}{{ end }}{{ end }}
        END
      }

      # Time to drain. The client's max_kill_timeout, 30 s unless you raise it, caps this.
      kill_signal  = "SIGTERM"
      kill_timeout = "10m"

      resources {
        cpu    = 200
        memory = 512
      }
    }

    update {
      progress_deadline = "15m"
    }
  }
}
