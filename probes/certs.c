#include "probes/certs.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

/* Everything that one check allocates, so that it can return from anywhere. */
struct parts {
    BIO *certificate_pem, *key_pem, *authority_pem;
    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * chain;
    X509_STORE *store;
    X509_STORE_CTX *context;
};

static void parts_clear(struct parts *parts)
{
    X509_STORE_CTX_free(parts->context);
    X509_STORE_free(parts->store);
    sk_X509_pop_free(parts->chain, X509_free);
    EVP_PKEY_free(parts->key);
    X509_free(parts->certificate);
    BIO_free(parts->certificate_pem);
    BIO_free(parts->key_pem);
    BIO_free(parts->authority_pem);
    ERR_clear_error(); /* libcurl would take what is left there for its own */
}

/* With a password given, OpenSSL never asks the terminal for one. */
static char no_password[] = "";

static X509 *next_certificate(BIO *pem)
{
    return PEM_read_bio_X509(pem, NULL, NULL, no_password);
}

bool certs_are_sound(const char *certificate, const char *key, const char *authority, millis now,
                     struct error *error)
{
    AUTO(parts)
    parts = {
        .certificate_pem = BIO_new_mem_buf(certificate, -1),
        .key_pem = BIO_new_mem_buf(key, -1),
        .authority_pem = BIO_new_mem_buf(authority, -1),
        .chain = sk_X509_new_null(),
        .store = X509_STORE_new(),
        .context = X509_STORE_CTX_new(),
    };
    parts.certificate = next_certificate(parts.certificate_pem);
    parts.key = PEM_read_bio_PrivateKey(parts.key_pem, NULL, NULL, no_password);
    if (!parts.certificate)
        return fail(error, "RAY_TLS_SERVER_CERT holds no certificate");
    if (!parts.key)
        return fail(error, "RAY_TLS_SERVER_KEY holds no key");
    if (X509_check_private_key(parts.certificate, parts.key) != 1)
        return fail(error, "the key is not the certificate's");

    for (X509 *link = NULL; (link = next_certificate(parts.certificate_pem));)
        sk_X509_push(parts.chain, link);
    for (X509 *root = NULL; (root = next_certificate(parts.authority_pem)); X509_free(root))
        X509_STORE_add_cert(parts.store, root);
    X509_STORE_CTX_init(parts.context, parts.store, parts.certificate, parts.chain);
    X509_STORE_CTX_set_flags(parts.context, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_CTX_set_time(parts.context, 0, now / SECOND);
    if (X509_verify_cert(parts.context) != 1)
        return fail(error, "the certificate does not verify against RAY_TLS_CA_CERT: %s",
                    X509_verify_cert_error_string(X509_STORE_CTX_get_error(parts.context)));
    return true;
}
