# Written by `python -m training.presidio_cues` from Presidio 2.2.366 (MIT).
AbaRoutingRecognizer: [aba, abarouting, association, bankrouting, routing]
AuAbnRecognizer: [abn, australian business number]
AuAcnRecognizer: [acn, australian company number]
AuMedicareRecognizer: [medicare]
AuTfnRecognizer: [tax file number, tfn]
CaPostalCodeRecognizer: [alberta, british columbia, canada, code postal, ontario, postal code, postcode, quebec, zip]
CaSinRecognizer: [assurance sociale, canada, nas, numéro d assurance sociale, numéro nas, sin, sin number, social insurance,
  social insurance number]
CryptoRecognizer: [bitcoin, btc, crypto, wallet]
DeBsnrRecognizer: [arztpraxis, behandlungsort, betriebsstätte, betriebsstätten nummer, betriebsstättennummer, bsnr, hauptbetriebsstätte,
  kassenärztliche vereinigung, kv nummer, nebenbetriebsstätte, praxis, praxisadresse, praxisnummer, praxisstandort, vertragsarztpraxis]
DeFuehrerscheinRecognizer: [dokument nr, driver s license, driving licence, driving license, fahrerlaubnis, fahrerlaubnisklasse,
  fahrerlaubnisnummer, feld 5, fev, führerschein, führerscheininhaber, führerscheinnummer, kba, kraftfahrt bundesamt, licence
    number, license number]
DeHandelsregisterRecognizer: [amtsgericht, einzelkauffrau, einzelkaufmann, firma, gesellschaft, gmbh, handelsregister, handelsregisterblattnummer,
  handelsregistereintrag, handelsregisternummer, hr nummer, hra, hrb, ohg, registerauszug, registergericht]
DeHealthInsuranceRecognizer: [aok, barmer, dak, egk, elektronische gesundheitskarte, gesetzliche krankenversicherung, gesundheitskarte,
  gkv, krankenkasse, krankenversichertennummer, krankenversicherung, krankenversicherungsausweis, krankenversicherungsnummer,
  kvnr, tkk, versichertenausweis, versichertenkarte, versichertennummer]
DeIdCardRecognizer: [ausweis, ausweisdokument, ausweisnummer, bundespersonalausweis, dokumentennummer, identity card, national
    id, neuer personalausweis, npa, pauwsg, personalausweis, personalausweisgesetz, personalausweisnummer, seriennummer]
DeKfzRecognizer: [amtliches kennzeichen, auto, fahrzeug, fahrzeugbrief, fahrzeugkennzeichen, fahrzeugschein, kennzeichen,
  kfz, kfz kennzeichen, kraftfahrzeugkennzeichen, lkw, nummernschild, pkw, zulassung, zulassungsbescheinigung]
DeLanrRecognizer: [arzt nr, arzt nummer, arztnummer, behandelnder arzt, facharzt, hausarzt, kassenarzt, kassenärztliche vereinigung,
  kbv, kv nummer, lanr, lebenslange arztnummer, niedergelassener arzt, rezept, verschreibung, vertragsarzt]
DePassportRecognizer: [ausweisdokument, bundesrepublik deutschland, dokumentennummer, mrz, pass, pass nr, passnummer, passport,
  passport number, reisepass, reisepassnummer]
DePlzRecognizer: [adresse, bundesland, dorf, gemeinde, hausnummer, lieferadresse, ort, plz, postanschrift, postfach, postleitzahl,
  rechnungsadresse, stadt, strasse, straße, wohnanschrift, wohnort]
DeSocialSecurityRecognizer: [deutsche rentenversicherung, drv, rente, rentenausweis, rentenversicherung, rentenversicherungsnummer,
  rvnr, sozialversicherung, sozialversicherungsausweis, sozialversicherungsnummer, sv nummer, svnr, versicherungsnummer]
DeTaxIdRecognizer: [bzst, idnr, persönliche identifikationsnummer, steuer id, steuer identifikation, steuer idnr, steuerid,
  steueridentifikationsnummer, steuerliche identifikation, steuerliche identifikationsnummer, steuernummer]
DeTaxNumberRecognizer: [einkommensteuer, finanzamt, gewerbesteuer, körperschaftsteuer, st nr, steuer nr, steuerbescheid, steuernummer,
  steuerveranlagung, umsatzsteuer]
DeVatIdRecognizer: [bundeszentralamt für steuern, bzst, finanzamt, invoice, mehrwertsteuer, rechnung, steueridentifikation,
  umsatzsteuer id, umsatzsteuer identifikationsnummer, umsatzsteueridentifikationsnummer, ust id, ust idnr, ustidnr, vat,
  vat id]
EsNieRecognizer: [nie, número de identificación de extranjero]
EsNifRecognizer: [dni, documento nacional de identidad, identificación, nif]
EsPassportRecognizer: [número de pasaporte, pasaporte, passport, passport number]
FiPersonalIdentityCodeRecognizer: [henkilötunnus, hetu, personal identity code, personbeteckningen]
InAadhaarRecognizer: [aadhaar, uidai]
InGstinRecognizer: [goods and services tax, gst, gst number, gst registration, gstin, tax identification]
InPanRecognizer: [pan, permanent account number]
InPassportRecognizer: [indian passport, passport, passport number]
InVehicleRegistrationRecognizer: [plate, registration, rto, vehicle]
InVoterRecognizer: [elector photo identity card, epic, voter]
ItDriverLicenseRecognizer: [licenza, licenza di guida, patente, patente di guida]
ItFiscalCodeRecognizer: [codice fiscale]
ItIdentityCardRecognizer: [carta, cie, documento, elettronica, espatrio, identità, riconoscimento]
ItPassportRecognizer: [documento, dogana, elettronico, estero, italiano, passaporto, viaggiare, viaggio]
ItVatCodeRecognizer: [partita iva, piva]
KrBrnRecognizer: [brn, business number, business registration number, korean brn, tax registration number]
KrDriverLicenseRecognizer: [korean driver license, korean driver s license]
KrFrnRecognizer: [foreigner registration number, frn, korean foreigner registration number, korean frn]
KrPassportRecognizer: [korean passport, korean passport number, passport, passport number]
KrRrnRecognizer: [korean resident registration number, korean rrn, resident registration number, rrn]
MacAddressRecognizer: [ethernet, hardware address, mac, mac address, physical address]
MedicalLicenseRecognizer: [certificate, dea, medical]
NgNinRecognizer: [national identification number, national identity, national identity number, nigeria id, nigerian identification,
  nimc, nin]
NgVehicleRegistrationRecognizer: [license plate, number plate, plate, plate number, registration, vehicle, vehicle registration]
NhsRecognizer: [health authority, health services authority, national health service, nhs]
PhPassportRecognizer: [dfa, pasaporte, pasaporte number, passport, passport id, passport no, passport number, philippine passport,
  philippines passport, travel document]
PhTinRecognizer: [bir, rdo, revenue district office, tax id, taxpayer id, taxpayer identification number, tin]
PhUmidRecognizer: [common reference number, crn, gsis, pag ibig, philhealth, sss, umid, umid card, umid number, unified multi
    purpose id, unified multipurpose id]
PlPeselRecognizer: [pesel]
SeOrganisationsnummerRecognizer: [företagsnummer, org nr, organisationsnummer, orgnr]
SePersonnummerRecognizer: [personal identity number, personnummer, samordningsnummer, ssn, svensk id, svenskt personnummer]
SgFinRecognizer: [fin, nric]
SgUenRecognizer: [acra, business registration, uen, unique entity number]
ThTninRecognizer: [thai id number, thai national id, tnin]
TrLicensePlateRecognizer: [araç plakası, kayıt, kayıt plakası, license plate, number plate, plaka, plaka numarası, plate,
  taşıt plakası, tr plaka]
TrNationalIdRecognizer: [kimlik no, kimlik numarası, national id, nüfus cüzdanı, tc kimlik, tc no, tckn, turkish id, türk
    kimlik]
UkDrivingLicenceRecognizer: [dl number, driver s licence, driver s license, driving licence, driving license, dvla, licence
    number, license number]
UkNinoRecognizer: [national insurance, ni number, nino]
UkPassportRecognizer: [british passport, her majesty, his majesty, hm passport, hmpo, passport, passport number, travel document,
  uk passport]
UkPostcodeRecognizer: [address, correspondence, delivery, mailing, post code, postal code, postcode, shipping, zip]
UkVehicleRegistrationRecognizer: [car, dvla, insured vehicle, licence plate, license plate, logbook, mot, number plate, reg,
  registration, v 5 c, vehicle, vrn]
UsBankRecognizer: [account, acct, bank, check, debit, save]
UsClaimNumberRecognizer: [billing, claim]
UsHealthInsuranceMemberIdRecognizer: [insurance, member, policy, subscriber]
UsItinRecognizer: [individual, itin, payer, tax, taxid, taxpayer, tin]
UsLicenseRecognizer: [cdls, dls, driver, driving, identification, lic, license, permit]
UsMbiRecognizer: [beneficiary, cms, hic, hicn, mbi, medicaid, medicare]
UsNpiRecognizer: [national provider, npi, npi number, provider, provider id, provider identifier, taxonomy]
UsPassportRecognizer: [document, passport, states, travel, united]
UsPrescriptionNumberRecognizer: [medication, pharmacy, prescription]
UsPriorAuthorizationNumberRecognizer: [approval, auth, authorization, preauthorization]
UsProviderTaxIdRecognizer: [billing, ein, tax, tin]
UsReferralNumberRecognizer: [infusion, referral, referring, specialty]
ZaCompanyRegistrationRecognizer: [cipc, close corporation, company reg, company registration, enterprise number, registration
    number]
ZaDriverLicenseRecognizer: [driver s licence, driver s license, drivers licence, drivers license, driving licence, driving
    license, enatis, licence, licence number, license, license number, natis]
ZaIdNumberRecognizer: [id number, identity, identity number, national id, rsa id, smart id, south african id]
ZaIncomeTaxNumberRecognizer: [income tax, itr, sars, tax number, tax reference, tax registration, taxpayer]
ZaLicensePlateRecognizer: [enatis, licence plate, license plate, natis, number plate, plate number, registration, vehicle
    registration]
ZaPassportRecognizer: [dha, passport, passport number, rsa passport, south african passport, travel document]
ZaTrafficRegisterNumberRecognizer: [enatis, natis, traffic register, traffic register number, trn, vehicle register]
ZaVatNumberRecognizer: [sars, tax invoice, value added tax, vat, vat number, vat registration]
